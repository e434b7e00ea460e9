/* An initramfs, and where it is kept. */
#pragma once

#include "gpumod/base.h"

enum gm_image_state {
	GM_IMAGE_UNKNOWN, /* not looked at, or not readable by this user */
	GM_IMAGE_ABSENT,
	GM_IMAGE_BROKEN,
	GM_IMAGE_READ,
};

struct gm_image {
	enum gm_image_state state;
	const char *path;	 /* where the generator keeps it */
	const char *loader_path; /* the copy that the boot loader reads, if that is another file */
	uint64_t size;
	bool has_nouveau, has_nova;
	bool stops_nouveau, stops_nova; /* by its own modprobe.d */
	const char *nvidia_version;	/* of an nvidia.ko in it */
};

enum gm_generator {
	GM_GENERATOR_NONE,
	GM_GENERATOR_INITRAMFS_TOOLS,
	GM_GENERATOR_DRACUT,
	GM_GENERATOR_MKINITCPIO,
};

struct gm_boot_storage {
	enum gm_generator generator;
	const char *unsupported; /* names a boot that gpumod cannot handle: UKI, ostree */
	enum gm_tri mounted;	 /* GM_NO: fstab has /boot and it is not mounted */
	enum gm_tri has_room;	 /* for one more image */
	uint64_t free_bytes;
};
