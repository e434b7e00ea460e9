/* SHA-256, as lower-case hex. */
#pragma once

#include "gpumod/sys/root.h"

int gm_digest_bytes(struct gm_pool *pool, const void *data, size_t size, const char **hex,
		    struct gm_error *err);
int gm_digest_file(const struct gm_root *root, const char *path, const char **hex,
		   struct gm_error *err);
