/* What dpkg's database says, read as files. src/pkg/apt/dpkg.c describes them. */
#pragma once

#include "gpumod/sys/fs/root.h"

#define GM_DPKG_STATUS "/var/lib/dpkg/status"

struct gm_dpkg_entry {
	const char *name, *version;
	const char *state; /* in dpkg's word, such as "half-configured" */
};
GM_VECTOR(gm_dpkg_entries, struct gm_dpkg_entry);

/* The installed packages in dpkg's status file whose names match a shell pattern. */
struct gm_dpkg_entries gm_dpkg_status_parse(struct gm_pool *pool, const char *status,
					    const char *pattern);
int gm_dpkg_read_status(const struct gm_root *root, struct gm_bytes *status);
/* Reads and parses it. False if it cannot be read. */
bool gm_dpkg_installed(const struct gm_root *root, const char *pattern,
		       struct gm_dpkg_entries *entries);
/* Adds a sentence for each sign that dpkg broke off. Only packages that match count. */
void gm_dpkg_unfinished(const struct gm_root *root, const char *pattern, struct gm_strings *signs);

/* Whether a package has the info file of this kind, such as "list" or "md5sums". */
bool gm_dpkg_has_info(const struct gm_root *root, const char *package, const char *kind);
/* The name of the first info file that matches, or NULL. */
const char *gm_dpkg_find_info(const struct gm_root *root, const char *pattern);
