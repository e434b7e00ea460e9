/*
 * dpkg's database. The probes run no programs, so they read it as files:
 *
 *   status     a paragraph for each package, with lines such as "Package: dkms",
 *              "Status: install ok installed" and "Version: 3.0.10-8"
 *   updates/   numbered changes that dpkg has not yet merged into status
 *   info/      for each package, NAME.list with its paths and NAME.md5sums with their sums;
 *              NAME may end in ":ARCHITECTURE"
 *
 * status has megabytes, so a look into info/ is the quick way to ask about one package.
 */
#include "gpumod/pkg/dpkg.h"

#include <fnmatch.h>

#include "gpumod/model/fields.h"

#define INFO "/var/lib/dpkg/info/"
#define STATUS_LIMIT (64 * GM_MIB)
#define HALF_WAY "@(half-installed|unpacked|half-configured)"

/* Both patterns are a shell's. `states` is for the last word of the line "Status:". */
static struct gm_dpkg_entries entries_in(struct gm_pool *pool, const char *status,
					 const char *pattern, const char *states)
{
	struct gm_dpkg_entries entries = { 0 };

	while (status && *status) {
		gm_auto(gm_pool_drop) struct gm_pool *scratch = gm_pool_new();
		const char *end = strstr(status, "\n\n");
		const size_t size = end ? (size_t)(end - status) + 2 : strlen(status);
		const char *stanza = gm_copy_n(scratch, status, size);
		const char *name = gm_field(scratch, stanza, "Package:");

		status += size;
		if (!name || fnmatch(pattern, name, FNM_EXTMATCH) != 0)
			continue;

		const char *state = strrchr(gm_or(gm_field(scratch, stanza, "Status:"), ""), ' ');
		if (state && fnmatch(states, state + 1, FNM_EXTMATCH) == 0)
			gm_push(pool, &entries,
				(struct gm_dpkg_entry){ gm_copy(pool, name),
							gm_field(pool, stanza, "Version:"),
							gm_copy(pool, state + 1) });
	}
	return entries;
}

struct gm_dpkg_entries gm_dpkg_status_parse(struct gm_pool *pool, const char *status,
					    const char *pattern)
{
	return entries_in(pool, status, pattern, "installed");
}

int gm_dpkg_read_status(const struct gm_root *root, struct gm_bytes *status)
{
	return gm_read(root, GM_DPKG_STATUS, STATUS_LIMIT, status);
}

bool gm_dpkg_installed(const struct gm_root *root, const char *pattern,
		       struct gm_dpkg_entries *entries)
{
	gm_auto(gm_pool_drop) struct gm_pool *scratch = gm_pool_new();
	const struct gm_root reader = gm_root_in(root, scratch);
	struct gm_bytes status;

	if (gm_dpkg_read_status(&reader, &status) < 0)
		return false;
	*entries = gm_dpkg_status_parse(root->pool, status.data, pattern);
	return true;
}

void gm_dpkg_unfinished(const struct gm_root *root, const char *pattern, struct gm_strings *signs)
{
	gm_auto(gm_pool_drop) struct gm_pool *scratch = gm_pool_new();
	const struct gm_root reader = gm_root_in(root, scratch);
	struct gm_bytes status = { "", 0 };

	(void)gm_dpkg_read_status(&reader, &status);

	const struct gm_dpkg_entries entries = entries_in(scratch, status.data, pattern, HALF_WAY);
	gm_each(entry, &entries)
		gm_push(root->pool, signs,
			gm_format(root->pool, "the package %s is only %s", entry->name,
				  entry->state));
	if (gm_glob(&reader, "/var/lib/dpkg/updates/[0-9]*").count > 0)
		gm_push(root->pool, signs,
			"/var/lib/dpkg/updates has changes that dpkg did not end");
}

bool gm_dpkg_has_info(const struct gm_root *root, const char *package, const char *kind)
{
	return gm_exists(root, gm_format(root->pool, INFO "%s.%s", package, kind));
}

const char *gm_dpkg_find_info(const struct gm_root *root, const char *pattern)
{
	const struct gm_strings files = gm_glob(root, gm_format(root->pool, INFO "%s", pattern));

	return files.count > 0 ? gm_after(files.at[0], INFO) : NULL;
}
