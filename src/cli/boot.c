/* boot and hotplug, for systemd. */
#include "change.h"

static int boot(const struct gm_invocation *call, struct gm_error *err)
{
	return gm_run_plain_goal(call, GM_GOAL_BOOT, GM_END_QUIETLY, err);
}

static int hotplug(const struct gm_invocation *call, struct gm_error *err)
{
	return gm_run_plain_goal(call, GM_GOAL_HOTPLUG, GM_END_QUIETLY, err);
}

const struct gm_command gm_command_boot = {
	.name = "boot",
	.options = GM_CHANGE_OPTIONS,
	.summary = "For systemd: bring the GPUs up, building first if the kernel has no module",
	.examples = "systemctl status gpumod-boot\ngpumod boot --dry-run",
	.run = boot,
};

const struct gm_command gm_command_hotplug = {
	.name = "hotplug",
	.options = GM_CHANGE_OPTIONS,
	.summary = "For systemd: give added GPUs their driver, node and persistence mode",
	.examples = "gpumod hotplug --dry-run",
	.run = hotplug,
};
