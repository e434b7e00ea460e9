#pragma once

#include "gpumod/facts/hardware.h"

static inline bool gm_any_gpu_is_ours(const struct gm_hardware *hardware)
{
	gm_each(gpu, &hardware->gpus)
		if (gm_gpu_is_ours(gpu))
			return true;
	return false;
}
