#include "gpumod/facts.h"

const struct gm_kernel *gm_kernel_named(const struct gm_facts *facts, const char *release)
{
	gm_each(kernel, &facts->kernels)
		if (gm_equal(kernel->release, release))
			return kernel;
	return NULL;
}

const struct gm_kernel *gm_running_kernel(const struct gm_facts *facts)
{
	return gm_kernel_named(facts, facts->running_release);
}

const struct gm_kernel *gm_next_kernel(const struct gm_facts *facts)
{
	return gm_kernel_named(facts, facts->next_boot.release);
}

const struct gm_module *gm_installed_module(const struct gm_facts *facts)
{
	const struct gm_kernel *kernels[] = { gm_running_kernel(facts), gm_next_kernel(facts) };

	for (size_t i = 0; i < GM_COUNT(kernels); i++)
		if (kernels[i] && kernels[i]->modules[GM_MODULE_NVIDIA].path)
			return &kernels[i]->modules[GM_MODULE_NVIDIA];
	return NULL;
}

bool gm_driver_works_now(const struct gm_facts *facts)
{
	bool any = false;

	gm_each(gpu, &facts->hardware.gpus) {
		if (!gm_gpu_is_ours(gpu))
			continue;
		if (gpu->binding != GM_BOUND_NVIDIA)
			return false;
		any = true;
	}
	return any;
}
