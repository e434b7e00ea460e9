#include "cli.h"

static int run(const struct gm_invocation *call, struct gm_error *err)
{
	(void)call;
	return gm_fail_input(err, -ENOSYS, NULL, "cache is not written yet");
}

const struct gm_command gm_command_cache = { .name = "cache", .summary = "", .run = run };
