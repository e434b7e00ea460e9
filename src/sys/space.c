#include "gpumod/sys/space.h"

#include <sys/statvfs.h>

int gm_free_space(const struct gm_root *root, const char *path, uint64_t *bytes)
{
	const char *host = NULL;
	struct statvfs status;

	GM_TRY(gm_host_path(root, path, GM_FOLLOW, &host));
	if (statvfs(host, &status) < 0)
		return gm_errno();
	if (status.f_blocks == 0) /* it keeps no count, as ramfs does not */
		return -ENOTSUP;
	*bytes = (uint64_t)status.f_bavail * status.f_frsize;
	return 0;
}
