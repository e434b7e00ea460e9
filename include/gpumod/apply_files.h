/* What the engine shares with the steps that place files. */
#pragma once

#include "gpumod/placement.h"
#include "gpumod/sys/root.h"

/* The fingerprint that its path will have. */
int gm_placement_print(struct gm_pool *pool, const struct gm_placement *placement,
		       const char **print, struct gm_error *err);
/* The root's own ldconfig, or else the caller's. `links_only` leaves the cache as it is. */
int gm_ldconfig(const struct gm_root *root, bool links_only, struct gm_error *err);
int gm_start_units(const struct gm_root *root, const struct gm_strings *units,
		   struct gm_error *err);
