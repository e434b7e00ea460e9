/* The argument of --python. */
#pragma once

#include "gpumod/sys/root.h"

/*
 * The folder of the environment that `given` names, itself or by its bin/python. NULL gives NULL.
 * Anything else is bad usage.
 */
int gm_python_environment(const struct gm_root *root, const char *given, const char **folder,
			  struct gm_error *err);
