#include "cli.h"

static int run(const struct gm_invocation *call, struct gm_error *err)
{
	(void)call;
	return gm_fail_input(err, -ENOSYS, NULL, "env is not written yet");
}

const struct gm_command gm_command_env = { .name = "env", .summary = "", .run = run };
