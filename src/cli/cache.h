/* The actions of `gpumod cache`. */
#pragma once

#include "change.h"

typedef int gm_cache_change(const struct gm_invocation *call, struct gm_outcome *outcome,
			    struct gm_error *err);
gm_cache_change gm_cache_export, gm_cache_import, gm_cache_prune;

gm_command_main gm_cache_list;
