#pragma once

#include "gpumod/sys/root.h"

/* Brings a kernel's module indexes up to date. Each index is replaced whole. */
int gm_depmod(const struct gm_root *root, const char *release, struct gm_error *err);
