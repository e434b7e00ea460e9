/* The actions of `gpumod cache`. */
#pragma once

#include "cli.h"
#include "gpumod/sys/json.h"

struct gm_cache_step {
	const char *id, *summary;
};
GM_VECTOR(gm_cache_steps, struct gm_cache_step);

struct gm_cache_outcome {
	struct gm_cache_steps steps;
	const char *digest;  /* of the bundle, if there is one */
	const char *if_idle; /* what to say when there are no steps */
};

typedef int gm_cache_change(const struct gm_invocation *call, struct gm_cache_outcome *outcome,
			    struct gm_error *err);
gm_cache_change gm_cache_export, gm_cache_import, gm_cache_prune;

gm_command_main gm_cache_list;
