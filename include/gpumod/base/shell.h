/* Configuration that its owner runs as shell, read as data. */
#pragma once

#include "gpumod/base/text.h"

/* The last NAME=VALUE that starts a line, unquoted but not expanded, or NULL. Takes NULL text. */
const char *gm_shell_value(struct gm_pool *pool, const char *text, const char *name);
