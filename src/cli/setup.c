#include "change.h"

static int run(const struct gm_invocation *call, struct gm_error *err)
{
	return gm_run_plain_goal(call, GM_GOAL_SETUP, GM_END_WITH_STATUS, err);
}

const struct gm_command gm_command_setup = {
	.name = "setup",
	.options = GM_CHANGE_OPTIONS | GM_DRIVER_OPTIONS | GM_BIT(GM_OPTION_ROOT) |
		   GM_BIT(GM_OPTION_WAIT) | GM_BIT(GM_OPTION_UNBLOCK) |
		   GM_BIT(GM_OPTION_NO_WAY_BACK) | GM_BIT(GM_OPTION_PURGE_CONFLICTS),
	.summary = "Install, repair or upgrade the driver, and load it",
	.examples = "sudo gpumod setup\n"
		    "gpumod setup --dry-run\n"
		    "sudo gpumod setup --driver 550 --wait 600\n"
		    "sudo gpumod setup --root /mnt/image --gpu 10de:2236",
	.run = run,
};
