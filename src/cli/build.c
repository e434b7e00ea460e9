#include "change.h"

static int run(const struct gm_invocation *call, struct gm_error *err)
{
	return gm_run_plain_goal(call, GM_GOAL_BUILD, GM_END_PLAINLY, err);
}

const struct gm_command gm_command_build = {
	.name = "build",
	.options = GM_CHANGE_OPTIONS | GM_DRIVER_OPTIONS | GM_BIT(GM_OPTION_ROOT) |
		   GM_BIT(GM_OPTION_KERNEL) | GM_BIT(GM_OPTION_ALL_KERNELS) |
		   GM_BIT(GM_OPTION_KEEP_TREE) | GM_BIT(GM_OPTION_WAIT),
	.summary = "Build, cache and install the modules, and leave nouveau alone",
	.examples = "sudo gpumod build --kernel 6.1.0-59-amd64\n"
		    "sudo gpumod build --all-kernels --root /mnt/image --gpu 10de:2330",
	.run = run,
};
