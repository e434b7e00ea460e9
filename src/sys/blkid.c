#include "gpumod/sys/blkid.h"

#include <blkid/blkid.h>
#include <fcntl.h>

#include "gpumod/sys/lazy.h"

#define BLKID_SYMBOLS(X)          \
	X(blkid_new_probe)        \
	X(blkid_free_probe)       \
	X(blkid_probe_set_device) \
	X(blkid_do_safeprobe)     \
	X(blkid_probe_lookup_value)
GM_LAZY_LIBRARY(blkid_api, "libblkid.so.1", BLKID_SYMBOLS)

static int open_disk(const struct gm_root *root, const char *device)
{
	const char *host = NULL;
	struct gm_stat stat;

	GM_TRY(gm_stat(root, device, &stat));
	/* A node in another root has the numbers of that machine's disks, not of this one's. */
	if (stat.type != GM_FILE_BLOCK || !gm_root_is_live(root))
		return gm_open(root, device);
	GM_TRY(gm_host_path(root, device, GM_FOLLOW, &host));

	const int fd = open(host, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? gm_errno() : fd;
}

const char *gm_file_system_on(const struct gm_root *root, const char *device)
{
	gm_auto(gm_close) int fd = open_disk(root, device);
	const char *type = NULL;
	struct blkid_api api;

	if (fd < 0 || blkid_api_load(&api, NULL) < 0)
		return NULL;

	blkid_probe probe = api.blkid_new_probe();
	if (!probe)
		return NULL;
	if (api.blkid_probe_set_device(probe, fd, 0, 0) == 0 && api.blkid_do_safeprobe(probe) == 0)
		(void)api.blkid_probe_lookup_value(probe, "TYPE", &type, NULL);
	type = gm_copy(root->pool, type);
	api.blkid_free_probe(probe);
	return type;
}
