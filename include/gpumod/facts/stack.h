/* CUDA and what is built on it. */
#pragma once

#include "gpumod/base.h"

struct gm_stack {
	bool known;
};
