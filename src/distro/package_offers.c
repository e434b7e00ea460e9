#include "package_offers.h"

#include <stdlib.h>

#include "gpumod/version.h"
#include "package_naming.h"

#define FIRST_BRANCH_WITH_FIRMWARE 515

/* One version of the driver, looked for under one naming. */
struct search {
	struct gm_pool *pool;
	const struct gm_listings *listings;
	const struct gm_naming *naming;
	const char *version;
};

const char *gm_name_with(struct gm_pool *pool, const char *pattern, const char *number)
{
	const char *mark = pattern ? strchr(pattern, '#') : NULL;

	if (!mark)
		return pattern;
	return gm_format(pool, "%.*s%s%s", (int)(mark - pattern), pattern, number,
			 gm_name_with(pool, mark + 1, number));
}

static const char *name_for(struct gm_pool *pool, const char *pattern, const char *version)
{
	if (!gm_contains(pattern, "#"))
		return pattern;
	return gm_name_with(pool, pattern, gm_format(pool, "%u", gm_version_field(version, 0)));
}

static bool is_named(struct gm_pool *pool, const struct gm_listing *listing, const char *pattern)
{
	return gm_is_driver_version(listing->upstream) &&
	       gm_equal(listing->name, name_for(pool, pattern, listing->upstream));
}

static const char *prebuilt_pattern(struct gm_pool *pool, const struct gm_naming *naming,
				    const char *release)
{
	return naming->prebuilt && release ? gm_format(pool, "%s%s", naming->prebuilt, release)
					   : NULL;
}

struct gm_strings gm_driver_name_patterns(struct gm_pool *pool, enum gm_family family,
					  const char *release)
{
	struct gm_strings all = { 0 }, patterns = { 0 };

	gm_strings_add_list(pool, &all, GM_FABRIC_MANAGER_NAMES);
	for (const struct gm_naming *naming = NULL; gm_next_naming(family, &naming);) {
		gm_strings_add_list(pool, &all, naming->module);
		gm_strings_add_list(pool, &all, naming->user_space);
		gm_push(pool, &all, naming->source);
		gm_push(pool, &all, naming->firmware);
		gm_push(pool, &all, naming->helper);
		gm_push(pool, &all, prebuilt_pattern(pool, naming, release));
		for (size_t extra = 0; extra < GM_EXTRAS; extra++)
			gm_push(pool, &all, naming->extras[extra]);
	}
	gm_each(pattern, &all)
		if (*pattern)
			gm_strings_add_once(pool, &patterns, *pattern);
	return patterns;
}

bool gm_is_dkms_package(const char *name)
{
	return gm_starts_with(name, "nvidia-dkms") ||
	       (gm_starts_with(name, "nvidia-") && gm_contains(name, "-kernel-") &&
		gm_ends_with(name, "-dkms")) ||
	       (gm_starts_with(name, "kmod-nvidia-") && gm_ends_with(name, "-dkms"));
}

bool gm_is_module_package(const char *name)
{
	return gm_is_dkms_package(name) ||
	       (gm_starts_with(name, "nvidia-") && gm_ends_with(name, "-kernel-support"));
}

static bool is_in_doubt(struct gm_pool *pool, enum gm_family family,
			const struct gm_listing *listing)
{
	for (const struct gm_naming *naming = NULL; gm_next_naming(family, &naming);)
		if (is_named(pool, listing, naming->module[0]))
			return naming->may_be_transitional;
	return gm_starts_with(listing->name, "linux-modules-nvidia-");
}

struct gm_strings gm_packages_in_doubt(struct gm_pool *pool, enum gm_family family,
				       const struct gm_listings *listings)
{
	struct gm_strings names = { 0 };

	gm_each(listing, listings)
		if (is_in_doubt(pool, family, listing))
			gm_strings_add_once(pool, &names, listing->name);
	return names;
}

static bool take(const struct search *search, const char *pattern, struct gm_packages *packages)
{
	const char *name = name_for(search->pool, pattern, search->version);
	const struct gm_listing *found = gm_listing_find(search->listings, name, search->version);

	if (found)
		gm_push(search->pool, packages, gm_listed_package(found));
	return found != NULL;
}

static bool take_all(const struct search *search, const char *const *patterns,
		     struct gm_packages *packages)
{
	for (; *patterns; patterns++)
		if (!take(search, *patterns, packages))
			return false;
	return true;
}

static bool take_required(const struct search *search, struct gm_offer *offer)
{
	const struct gm_naming *naming = search->naming;
	const bool has_firmware = naming->firmware && gm_version_field(search->version, 0) >=
							      FIRST_BRANCH_WITH_FIRMWARE;

	return take(search, naming->module[0], &offer->source) &&
	       (!naming->source || take(search, naming->source, &offer->source)) &&
	       take_all(search, naming->module, &offer->module) &&
	       (!has_firmware || take(search, naming->firmware, &offer->user_space)) &&
	       take_all(search, naming->user_space, &offer->user_space) &&
	       (!naming->helper || gm_listing_find(search->listings, naming->helper, NULL));
}

static bool machine_has_extra(const struct search *search, enum gm_extra extra)
{
	gm_each(listing, search->listings)
		for (const struct gm_naming *naming = NULL;
		     gm_next_naming(search->naming->family, &naming);)
			if (listing->state != GM_PACKAGE_ABSENT &&
			    is_named(search->pool, listing, naming->extras[extra]))
				return true;
	return false;
}

static void take_optional(const struct search *search, const char *release, struct gm_offer *offer)
{
	for (enum gm_extra extra = 0; extra < GM_EXTRAS; extra++)
		if (machine_has_extra(search, extra))
			take(search, search->naming->extras[extra], &offer->user_space);
	for (const char *const *name = GM_FABRIC_MANAGER_NAMES; *name; name++)
		if (offer->fabric_manager.count == 0)
			take(search, *name, &offer->fabric_manager);
	take(search, prebuilt_pattern(search->pool, search->naming, release), &offer->prebuilt);
}

static bool is_installed(const struct search *search, const struct gm_packages *packages)
{
	gm_each(listing, search->listings)
		if (listing->state != GM_PACKAGE_ABSENT &&
		    gm_equal(listing->upstream, search->version) && packages->count > 0 &&
		    gm_equal(listing->name, packages->at[0].name))
			return true;
	return false;
}

/* Of two ways to the same driver, the one that the machine has taken wins. */
static void add_offer(struct gm_pool *pool, struct gm_offers *offers, const struct gm_offer *offer)
{
	gm_each(known, offers) {
		if (!gm_driver_equal(&known->driver, &offer->driver))
			continue;
		if (offer->installed && !known->installed)
			*known = *offer;
		return;
	}
	gm_push(pool, offers, *offer);
}

static int newest_first(const void *first, const void *second)
{
	const struct gm_offer *a = first, *b = second;
	const int order = gm_version_compare(b->driver.version, a->driver.version);

	return order ? order : (int)a->driver.flavour - (int)b->driver.flavour;
}

static bool has_offer_of(const struct gm_offers *offers, const char *package)
{
	gm_each(offer, offers)
		if (gm_packages_have(&offer->module, package))
			return true;
	return false;
}

struct gm_offer_search gm_find_offers(struct gm_pool *pool, enum gm_family family,
				      const char *release, const struct gm_listings *listings)
{
	struct gm_offer_search found = { 0 };
	struct gm_strings lacking = { 0 };

	for (const struct gm_naming *naming = NULL; gm_next_naming(family, &naming);) {
		gm_each(source, listings) {
			if (source->transitional || !is_named(pool, source, naming->module[0]))
				continue;

			const struct search search = { pool, listings, naming, source->upstream };
			struct gm_offer offer = {
				.driver = { source->upstream, naming->flavour },
				.dkms_name = name_for(pool, naming->dkms_name, source->upstream),
			};
			if (!take_required(&search, &offer)) {
				gm_push(pool, &lacking, source->name);
				continue;
			}
			take_optional(&search, release, &offer);
			offer.installed = is_installed(&search, &offer.module) ||
					  is_installed(&search, &offer.prebuilt);
			found.downloadable |= source->downloadable;
			add_offer(pool, &found.offers, &offer);
		}
	}
	gm_each(name, &lacking)
		found.incomplete |= !has_offer_of(&found.offers, *name);
	if (found.offers.count > 0)
		qsort(found.offers.at, found.offers.count, sizeof(struct gm_offer), newest_first);
	return found;
}

static int oldest_first(const void *a, const void *b)
{
	return gm_version_compare(((const struct gm_toolkit_offer *)a)->version,
				  ((const struct gm_toolkit_offer *)b)->version);
}

static bool has_toolkit(const struct gm_toolkit_offers *toolkits, const char *version)
{
	gm_each(toolkit, toolkits)
		if (gm_equal(toolkit->version, version))
			return true;
	return false;
}

struct gm_toolkit_offers gm_find_toolkits(struct gm_pool *pool, const struct gm_listings *listings)
{
	struct gm_toolkit_offers toolkits = { 0 };

	/* NVIDIA's come first: they can be installed side by side. */
	for (const char *const *pattern = GM_TOOLKIT_NAME_PATTERNS; *pattern; pattern++) {
		const bool numbered = gm_contains(*pattern, "#");

		gm_each(listing, listings) {
			const unsigned major = gm_version_field(listing->upstream, 0);
			const unsigned minor = gm_version_field(listing->upstream, 1);
			const char *version = gm_format(pool, "%u.%u", major, minor);
			const char *name =
				numbered ? gm_format(pool, "cuda-toolkit-%u-%u", major, minor)
					 : *pattern;

			if (major && gm_equal(listing->name, name) &&
			    !has_toolkit(&toolkits, version))
				gm_push(pool, &toolkits,
					{ version, gm_listed_package(listing),
					  .needs_cxx = !numbered });
		}
	}
	if (toolkits.count > 0)
		qsort(toolkits.at, toolkits.count, sizeof(struct gm_toolkit_offer), oldest_first);
	return toolkits;
}
