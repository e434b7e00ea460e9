#include "gpumod/sys/caller.h"

#include <stdlib.h>
#include <unistd.h>

bool gm_caller_is_denied(const struct gm_root *root, const char *path)
{
	return gm_root_is_live(root) && access(path, R_OK | W_OK) < 0 && errno == EACCES;
}

struct gm_strings gm_caller_library_path(const struct gm_root *root)
{
	return gm_split(root->pool, gm_root_is_live(root) ? getenv("LD_LIBRARY_PATH") : NULL, ":;");
}
