#include "apt_output.h"

#include <stdlib.h>

#include "package_offers.h"

#define LOWEST_OFFERED_PRIORITY 100 /* that of backports; experimental has 1 */

static enum gm_package_state dpkg_state(const char *status)
{
	if (gm_equal(status, "not-installed") || gm_equal(status, "config-files"))
		return GM_PACKAGE_ABSENT;
	if (gm_equal(status, "half-installed"))
		return GM_PACKAGE_HALF_INSTALLED;
	if (gm_starts_with(status, "triggers-"))
		return GM_PACKAGE_TRIGGERED;
	return gm_equal(status, "installed") ? GM_PACKAGE_INSTALLED : GM_PACKAGE_UNCONFIGURED;
}

struct gm_listings gm_dpkg_parse_list(struct gm_pool *pool, const char *text)
{
	const struct gm_strings lines = gm_split(pool, text, "\n");
	struct gm_listings listings = { 0 };

	gm_each(line, &lines) {
		const struct gm_strings fields = gm_split(pool, *line, "\t");

		if (fields.count < 2 || dpkg_state(fields.at[0]) == GM_PACKAGE_ABSENT)
			continue;

		/* One whose first unpacking was cut short may have neither of these yet. */
		struct gm_listing listing =
			gm_listing_of(pool, fields.at[1], fields.count > 3 ? fields.at[3] : "");
		listing.architecture = fields.count > 3 ? fields.at[2] : "all";
		listing.state = dpkg_state(fields.at[0]);
		gm_push(pool, &listings, listing);
	}

	const struct gm_listing *dpkg = gm_listing_find(&listings, "dpkg", NULL);
	gm_each(listing, &listings)
		if (dpkg && !gm_equal(listing->architecture, dpkg->architecture) &&
		    !gm_equal(listing->architecture, "all"))
			listing->name =
				gm_format(pool, "%s:%s", listing->name, listing->architecture);
	return listings;
}

const char *gm_dpkg_parse_owner(struct gm_pool *pool, const char *text)
{
	const struct gm_strings lines = gm_split(pool, text, "\n");

	gm_each(line, &lines)
		if (gm_contains(*line, ": /") && !gm_starts_with(*line, "diversion by ") &&
		    !gm_starts_with(*line, "local diversion "))
			return gm_copy_n(pool, *line, strcspn(*line, ":,"));
	return NULL;
}

/* " *** 535.261.03-1 500", where the stars mark the installed version. */
static bool parse_version_row(struct gm_pool *pool, const char *name, const char *row,
			      struct gm_listing *listing)
{
	const bool installed = gm_starts_with(row, " *** ");
	const struct gm_strings words = gm_split(pool, row + strlen(" *** "), " ");

	if (words.count < 2 ||
	    (!installed && strtol(words.at[1], NULL, 10) < LOWEST_OFFERED_PRIORITY))
		return false;
	*listing = gm_listing_of(pool, name, words.at[0]);
	listing->state = installed ? GM_PACKAGE_INSTALLED : GM_PACKAGE_ABSENT;
	return true;
}

struct gm_listings gm_apt_parse_policy(struct gm_pool *pool, const char *text)
{
	const struct gm_strings lines = gm_split(pool, text, "\n");
	struct gm_listings listings = { 0 };
	struct gm_listing version = { 0 };
	const char *name = NULL;
	bool pending = false; /* `version` has yet to show where it can be had */

	gm_each(line, &lines) {
		const size_t indent = strspn(*line, " ");

		if (indent == 0) {
			name = gm_ends_with(*line, ":") ? gm_copy_n(pool, *line, strlen(*line) - 1)
							: NULL;
			pending = false;
		} else if (name && (indent == 5 || gm_starts_with(*line, " *** "))) {
			pending = parse_version_row(pool, name, *line, &version);
		} else if (pending && indent > 5) {
			/* dpkg's database comes last, and has what was removed too. */
			version.downloadable = gm_ends_with(*line, " Packages");
			if (version.downloadable || version.state != GM_PACKAGE_ABSENT)
				gm_push(pool, &listings, version);
			pending = false;
		}
	}
	return listings;
}

static void apply_dependencies(struct gm_pool *pool, const char *depends,
			       struct gm_listing *listing)
{
	const struct gm_strings needs = gm_split(pool, depends, ",");

	gm_each(need, &needs) {
		const struct gm_strings words = gm_split(pool, *need, " ()");

		if (words.count > 0 && gm_is_dkms_package(words.at[0]))
			listing->transitional = true;
		/* A prebuilt module has the kernel's version, and names the driver's here. */
		if (words.count == 3 && gm_starts_with(listing->name, "linux-modules-") &&
		    gm_starts_with(words.at[0], "nvidia-kernel-common") &&
		    gm_ends_with(words.at[1], "="))
			listing->upstream = gm_listing_of(pool, NULL, words.at[2]).upstream;
	}
}

void gm_apt_apply_records(struct gm_pool *pool, const char *text, struct gm_listings *listings)
{
	const struct gm_strings lines = gm_lines(pool, gm_format(pool, "%s\n\n", text));
	const char *name = NULL, *version = NULL, *depends = NULL;

	gm_each(line, &lines) {
		name = gm_or(gm_after(*line, "Package: "), name);
		version = gm_or(gm_after(*line, "Version: "), version);
		depends = gm_or(gm_after(*line, "Depends: "), depends);
		if (**line)
			continue;
		gm_each(listing, listings)
			if (gm_equal(listing->name, name) && gm_equal(listing->version, version))
				apply_dependencies(pool, depends, listing);
		name = version = depends = NULL;
	}
}

struct gm_forecast gm_apt_parse_simulation(struct gm_pool *pool, const char *text)
{
	const struct gm_strings lines = gm_split(pool, text, "\n");
	struct gm_forecast forecast = { 0 };

	gm_each(line, &lines) {
		const struct gm_strings words = gm_split(pool, *line, " ");

		if (words.count > 1 && gm_starts_with(*line, "Inst "))
			gm_push(pool, &forecast.installs, words.at[1]);
		else if (words.count > 1 &&
			 (gm_starts_with(*line, "Remv ") || gm_starts_with(*line, "Purg ")))
			gm_push(pool, &forecast.removes, words.at[1]);
	}
	return forecast;
}

/* apt's own last word on a conflict or a failed script says nothing of the cause. */
static const char *explanation(struct gm_pool *pool, const struct gm_strings *lines)
{
	for (size_t i = 0; i + 1 < lines->count; i++) {
		const char *next = gm_trim(pool, lines->at[i + 1]);

		if (gm_ends_with(lines->at[i], " have unmet dependencies:"))
			return next;
		if (gm_starts_with(lines->at[i], "dpkg: error"))
			return lines->at[i + 1][0] == ' '
				       ? gm_format(pool, "%s %s", lines->at[i], next)
				       : lines->at[i];
	}
	return NULL;
}

const char *gm_apt_complaint(struct gm_pool *pool, const struct gm_strings *lines)
{
	const char *cause = explanation(pool, lines);

	gm_each(line, lines)
		if (gm_starts_with(*line, "E: "))
			return cause ? gm_format(pool, "%s (%s)", *line, cause) : *line;
	return cause;
}
