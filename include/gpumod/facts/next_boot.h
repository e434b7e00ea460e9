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
	const char *initrd;  /* the file that the loader reads, as a path of the machine; or NULL */
	const char *command; /* boots this entry once: grub-reboot '…' */
};
GM_VECTOR(gm_boot_entries, struct gm_boot_entry);

struct gm_next_boot {
	enum gm_loader loader;
	const char *release; /* NULL if unknown */
	bool assumed;	     /* no menu could be read, so `release` is simply the newest */
	struct gm_cmdline cmdline;
	/* One for each release in the menu, the next one first. None where it is `assumed`. */
	struct gm_boot_entries entries;
};
