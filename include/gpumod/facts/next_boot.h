/* What the boot loader will start. */
#pragma once

#include "gpumod/facts/modprobe.h"

enum gm_loader {
	GM_LOADER_UNKNOWN, /* then the newest kernel is assumed */
	GM_LOADER_GRUB,
	GM_LOADER_GRUB_BLS,
	GM_LOADER_SYSTEMD_BOOT,
};

struct gm_boot_entry {
	const char *release;
	const char *initrd;  /* the file that the loader reads, as a path of the machine */
	const char *command; /* boots this entry once: grub-reboot '…' */
};
GM_VECTOR(gm_boot_entries, struct gm_boot_entry);

struct gm_next_boot {
	enum gm_loader loader;
	const char *release; /* NULL if unknown */
	struct gm_cmdline cmdline;
	struct gm_boot_entries entries; /* the next one first */
};
