/* Whether it is safe to reboot. */
#include "gpumod/check.h"

enum reach {
	HARMLESS,    /* a reboot cures it, or does not depend on it */
	THAT_BOOT,   /* raised for the next boot whenever it holds there */
	THAT_KERNEL, /* holds for as long as the same kernel is booted */
	ANY_KERNEL,
};

static const enum reach reaches[GM_FINDING_IDS] = {
	[GM_FINDING_DRIVER_NOT_INSTALLED] = ANY_KERNEL,
	[GM_FINDING_GPU_NEEDS_LEGACY_BRANCH] = THAT_KERNEL,
	[GM_FINDING_DRIVER_TOO_OLD_FOR_GPU] = THAT_KERNEL,
	[GM_FINDING_GPU_NEEDS_PROPRIETARY] = THAT_KERNEL,
	[GM_FINDING_GPU_NEEDS_OPEN] = THAT_KERNEL,
	[GM_FINDING_MODULE_MISSING] = THAT_KERNEL,
	[GM_FINDING_MODULE_WRONG_KERNEL] = THAT_KERNEL,
	[GM_FINDING_MODULE_DEPENDENCY_MISSING] = THAT_KERNEL,
	[GM_FINDING_NOUVEAU_NOT_BLACKLISTED] = THAT_BOOT,
	[GM_FINDING_INITRAMFS_STALE] = THAT_BOOT,
	[GM_FINDING_INITRAMFS_BROKEN] = THAT_BOOT,
	[GM_FINDING_NVIDIA_BLOCKED] = THAT_BOOT,
	[GM_FINDING_MODULE_UNSIGNED] = THAT_KERNEL,
	[GM_FINDING_KEY_NOT_ENROLLED] = THAT_KERNEL,
	[GM_FINDING_FIRMWARE_MISSING] = ANY_KERNEL,
	[GM_FINDING_LIBRARY_MISMATCH] = THAT_KERNEL,
	[GM_FINDING_LIBRARY_MISSING] = ANY_KERNEL,
};

static bool spoils_next_boot(const struct gm_finding *finding, bool same_kernel)
{
	const enum reach reach = reaches[finding->id];

	if (finding->when == GM_NEXT_BOOT)
		return reach != HARMLESS;
	return reach == ANY_KERNEL || (reach == THAT_KERNEL && same_kernel);
}

enum gm_tri gm_safe_to_reboot(const struct gm_facts *facts, const struct gm_findings *findings)
{
	const struct gm_kernel *next = gm_next_kernel(facts);

	if (!next || facts->system.container)
		return GM_UNKNOWN;
	gm_each(finding, findings)
		if (spoils_next_boot(finding, next == gm_running_kernel(facts)))
			return GM_NO;
	return next->image.state == GM_IMAGE_UNKNOWN ? GM_UNKNOWN : GM_YES;
}
