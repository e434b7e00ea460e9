#include "cli.h"

static int run(const struct gm_invocation *call, struct gm_error *err)
{
	(void)call;
	return gm_fail_input(err, -ENOSYS, NULL, "report is not written yet");
}

const struct gm_command gm_command_report = { .name = "report", .summary = "", .run = run };
