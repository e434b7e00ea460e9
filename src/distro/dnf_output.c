#include "dnf_output.h"

#include <stdlib.h>

#include "gpumod/version.h"
#include "package_offers.h"

#define ROW_WORDS 5 /* at least: name, architecture, version, repository and size */

static int by_name_then_newest(const void *first, const void *second)
{
	const struct gm_listing *a = first, *b = second;
	const int order = strcmp(a->name, b->name);

	return order ? order : gm_version_compare(b->version, a->version);
}

/* 32-bit libraries are the only foreign ones that sit beside a machine's own. */
static const char *qualified(struct gm_pool *pool, const char *name, const char *architecture)
{
	return gm_equal(architecture, "i686") ? gm_format(pool, "%s.i686", name) : name;
}

struct gm_listings gm_rpm_parse_list(struct gm_pool *pool, const char *text,
				     enum gm_package_state state)
{
	const struct gm_strings lines = gm_split(pool, text, "\n");
	struct gm_listings listings = { 0 };

	gm_each(line, &lines) {
		const struct gm_strings words = gm_split(pool, *line, " ");

		if (words.count != 3 || !gm_contains(words.at[1], "-") ||
		    gm_equal(words.at[2], "src"))
			continue;

		struct gm_listing listing =
			gm_listing_of(pool, qualified(pool, words.at[0], words.at[2]), words.at[1]);
		listing.architecture = words.at[2];
		listing.state = state;
		listing.downloadable = state == GM_PACKAGE_ABSENT;
		gm_push(pool, &listings, listing);
	}
	if (listings.count > 0)
		qsort(listings.at, listings.count, sizeof(*listings.at), by_name_then_newest);
	return listings;
}

static struct gm_strings *section_of(const char *heading, struct gm_forecast *forecast)
{
	const char *const *verb = GM_LIST("Installing", "Upgrading", "Downgrading", "Reinstalling");

	for (; *verb; verb++)
		if (gm_starts_with(heading, *verb) && !gm_contains(heading, "module"))
			return &forecast->installs;
	return gm_starts_with(heading, "Removing") ? &forecast->removes : NULL;
}

/* An obsoleted package shows as "replacing NAME.ARCH VERSION", in dnf 5 "replacing NAME ARCH". */
static const char *replaced_name(struct gm_pool *pool, const struct gm_strings *words)
{
	const char *name = words->at[1], *dot = strrchr(name, '.');

	if (words->count > 3)
		return qualified(pool, name, words->at[2]);
	return dot ? qualified(pool, gm_copy_n(pool, name, (size_t)(dot - name)), dot + 1) : name;
}

bool gm_dnf_parse_table(struct gm_pool *pool, const char *text, struct gm_forecast *forecast)
{
	const struct gm_strings lines = gm_split(pool, text, "\n");
	struct gm_strings *section = NULL, row = { 0 };

	gm_each(line, &lines) {
		const struct gm_strings words = gm_split(pool, *line, " ");

		if (gm_starts_with(*line, "Transaction Summary") ||
		    gm_starts_with(*line, "Nothing to do"))
			return true;
		if (**line != ' ') {
			section = section_of(*line, forecast);
			row.count = 0;
		} else if (section && words.count > 2 && gm_equal(words.at[0], "replacing")) {
			gm_strings_add_once(pool, &forecast->removes, replaced_name(pool, &words));
		} else if (section) {
			/* A long name pushes the rest of its row to the next line. */
			gm_strings_add_list(pool, &row, gm_strings_list(pool, &words));
			if (row.count < ROW_WORDS)
				continue;
			gm_strings_add_once(pool, section, qualified(pool, row.at[0], row.at[1]));
			row.count = 0;
		}
	}
	return false;
}

static bool has_stream(struct gm_pool *pool, const char *text, const char *stream)
{
	const struct gm_strings lines = gm_split(pool, text, "\n");

	gm_each(line, &lines) {
		const struct gm_strings words = gm_split(pool, *line, " ");

		if (words.count > 1 && gm_equal(words.at[0], "nvidia-driver") &&
		    gm_equal(words.at[1], stream))
			return true;
	}
	return false;
}

const char *gm_dnf_stream_for(struct gm_pool *pool, const struct gm_listings *installed,
			      const char *text)
{
	gm_each(package, installed) {
		if (!gm_is_dkms_package(package->name))
			continue;

		const char *stream =
			gm_format(pool, "%u-%s", gm_version_field(package->upstream, 0),
				  gm_contains(package->name, "-open-") ? "open" : "dkms");
		if (has_stream(pool, text, stream))
			return gm_format(pool, "nvidia-driver:%s", stream);
	}
	return NULL;
}

const char *gm_dnf_word(struct gm_pool *pool, const struct gm_package *package,
			const char *architecture)
{
	const char *name = package->name;

	if (!package->version)
		return name;
	if (gm_ends_with(name, ".i686")) {
		name = gm_copy_n(pool, name, strlen(name) - strlen(".i686"));
		architecture = "i686";
	}
	return gm_format(pool, "%s-%s%s%s", name, package->version, architecture ? "." : "",
			 gm_or(architecture, ""));
}

const char *gm_dnf_complaint(struct gm_pool *pool, const struct gm_strings *lines)
{
	for (size_t i = 0; i < lines->count; i++) {
		const char *line = gm_trim(pool, lines->at[i]);

		if (!gm_starts_with(line, "Error:") && !gm_starts_with(line, "Failed to "))
			continue;
		if (gm_ends_with(line, ":") && i + 1 < lines->count)
			return gm_format(pool, "%s %s", line, gm_trim(pool, lines->at[i + 1]));
		return line;
	}
	return NULL;
}
