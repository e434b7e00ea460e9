/* Which driver: of all that the machine has or can get, the one that suits its GPUs best. */
#include "gpumod/version.h"
#include "planner.h"

#define FIRST_BRANCH_OPEN_BY_DEFAULT 560

GM_VECTOR(drivers, struct gm_driver);

/* What makes one driver better than another, the weightiest first. */
enum merit {
	MERIT_GPUS_SUITED,
	MERIT_HAS_LIBRARIES,
	MERIT_CAN_GET_LIBRARIES,
	MERIT_INSTALLED,
	MERIT_PINNED_FLAVOUR,
	MERIT_SOURCE_INSTALLED,
	MERITS,
};

struct candidate {
	struct gm_driver driver;
	size_t merits[MERITS];
};

bool gm_libraries_match(const struct gm_facts *facts, const char *version)
{
	const struct gm_library *cuda = &facts->libraries.cuda, *nvml = &facts->libraries.nvml;

	/* A file whose name has no version cannot be shown to differ. */
	return version && cuda->path && gm_equal(gm_or(cuda->version, version), version) &&
	       gm_equal(gm_or(nvml->version, version), version);
}

bool gm_driver_suits(const struct gm_driver *driver, const struct gm_gpu *gpu)
{
	return !driver->version || gm_gpu_fit(&gpu->model, driver) == GM_FITS;
}

struct gm_gpus gm_gpus_to_suit(const struct gm_planner *planner)
{
	struct gm_gpus gpus = { 0 };

	gm_each(gpu, &planner->facts->hardware.gpus)
		if (gm_gpu_is_ours(gpu))
			gm_push(planner->pool, &gpus, *gpu);
	gm_each(gpu, &planner->goal->gpus)
		gm_push(planner->pool, &gpus, *gpu);
	return gpus;
}

/* The command line comes first, then the settings, and a working driver keeps its branch. */
static struct gm_wish effective_wish(const struct gm_planner *planner)
{
	const struct gm_facts *facts = planner->facts;
	const struct gm_goal *goal = planner->goal;
	const struct gm_module *installed = gm_installed_module(facts);
	struct gm_wish wish = facts->settings.pin;

	if (goal->source)
		return (struct gm_wish){ .version = goal->source->driver.version,
					 .flavour = goal->source->driver.flavour };
	if (goal->wish.branch || goal->wish.version)
		return goal->wish;
	if (goal->wish.flavour)
		wish.flavour = goal->wish.flavour;
	if (wish.branch || wish.version || !installed)
		return wish;
	gm_each(gpu, &facts->hardware.gpus)
		if (gpu->binding == GM_BOUND_NVIDIA)
			wish.branch = gm_version_field(installed->driver.version, 0);
	return wish;
}

static struct drivers known_drivers(const struct gm_planner *planner)
{
	const struct gm_module *installed = gm_installed_module(planner->facts);
	struct drivers drivers = { 0 };

	if (planner->goal->source)
		gm_push(planner->pool, &drivers, planner->goal->source->driver);
	if (installed && installed->driver.version)
		gm_push(planner->pool, &drivers, installed->driver);
	gm_each(source, &planner->facts->installs.sources)
		gm_push(planner->pool, &drivers, source->driver);
	gm_each(entry, &planner->supplies->cached)
		gm_push(planner->pool, &drivers, entry->driver);
	gm_each(offer, &planner->supplies->catalog.offers)
		gm_push(planner->pool, &drivers, offer->driver);
	return drivers;
}

static struct candidate weigh(const struct gm_planner *planner, const struct gm_gpus *gpus,
			      const struct gm_driver *driver)
{
	const struct gm_facts *facts = planner->facts;
	const struct gm_module *installed = gm_installed_module(facts);
	const bool has_libraries = gm_libraries_match(facts, driver->version);
	struct candidate candidate = { .driver = *driver };
	size_t *merits = candidate.merits;

	gm_each(gpu, gpus)
		merits[MERIT_GPUS_SUITED] += gm_driver_suits(driver, gpu);
	merits[MERIT_HAS_LIBRARIES] = has_libraries;
	merits[MERIT_CAN_GET_LIBRARIES] = has_libraries || gm_offer_of(planner, driver);
	merits[MERIT_INSTALLED] = installed && gm_driver_equal(&installed->driver, driver);
	merits[MERIT_PINNED_FLAVOUR] = facts->settings.pin.flavour == driver->flavour;
	merits[MERIT_SOURCE_INSTALLED] = gm_source_of(facts, driver, GM_SOURCE_INSTALLED) != NULL;
	return candidate;
}

static bool is_better(const struct candidate *a, const struct candidate *b)
{
	for (enum merit merit = 0; merit < MERITS; merit++)
		if (a->merits[merit] != b->merits[merit])
			return a->merits[merit] > b->merits[merit];

	const int order = gm_version_compare(a->driver.version, b->driver.version);
	const bool open_by_default =
		gm_version_field(a->driver.version, 0) >= FIRST_BRANCH_OPEN_BY_DEFAULT;
	return order != 0 ? order > 0 : (a->driver.flavour == GM_FLAVOUR_OPEN) == open_by_default;
}

const struct gm_source *gm_better_source(struct gm_pool *pool, const struct gm_facts *facts,
					 const struct gm_goal *goal, const struct gm_source *a,
					 const struct gm_source *b)
{
	static const struct gm_supplies none;
	const struct gm_planner planner = {
		.pool = pool, .facts = facts, .supplies = &none, .goal = goal
	};
	const struct gm_gpus gpus = gm_gpus_to_suit(&planner);
	const struct candidate first = weigh(&planner, &gpus, &a->driver);
	const struct candidate second = weigh(&planner, &gpus, &b->driver);

	return is_better(&first, &second) ? a : b;
}

static struct candidate best_candidate(const struct gm_planner *planner, const struct gm_gpus *gpus,
				       const struct gm_wish *wish)
{
	const struct drivers drivers = known_drivers(planner);
	struct candidate best = { 0 };

	gm_each(driver, &drivers) {
		const struct candidate candidate = weigh(planner, gpus, driver);

		if (gm_wish_allows(wish, driver) &&
		    (!best.driver.version || is_better(&candidate, &best)))
			best = candidate;
	}
	return best;
}

/* With a good module and libraries in place, the package manager is not even asked. */
static bool is_good_enough(const struct gm_planner *planner, const struct gm_gpus *gpus,
			   const struct candidate *best)
{
	const struct gm_facts *facts = planner->facts;

	if (!best->driver.version || best->merits[MERIT_GPUS_SUITED] < gpus->count)
		return false;
	if (planner->goal->kind == GM_GOAL_BUILD)
		return true;
	return best->merits[MERIT_HAS_LIBRARIES] && !gm_packages_are_half_installed(facts) &&
	       (best->merits[MERIT_INSTALLED] || !gm_signatures_needed(&facts->secure_boot));
}

static const char *need_of(struct gm_pool *pool, const struct gm_gpu *gpu,
			   const struct gm_driver *driver)
{
	const char *id = gm_format(pool, "10de:%04x", gpu->model.device);
	const char *name =
		gm_format(pool, "%s (%s)", gm_or(gpu->name, "the GPU"), gm_or(gpu->address, id));

	switch (gm_gpu_fit(&gpu->model, driver)) {
	case GM_FIT_NEEDS_LEGACY_BRANCH:
		return gm_format(pool, "%s needs branch %u or older", name, gpu->model.last_branch);
	case GM_FIT_DRIVER_TOO_OLD:
		return gm_format(pool, "%s needs branch %u or newer", name,
				 gpu->model.first_branch);
	case GM_FIT_NEEDS_OPEN:
		return gm_format(pool, "%s needs the open flavour", name);
	default:
		return gm_format(pool, "%s needs the proprietary flavour", name);
	}
}

static void refuse_misfit(struct gm_planner *planner, const struct gm_gpu *gpu,
			  const struct gm_driver *driver)
{
	struct gm_pool *pool = planner->pool;
	const unsigned branch = gpu->model.last_branch;
	const char *flavour = gm_flavour_name(gpu->model.flavour);
	const char *fix = gm_format(pool, "sudo gpumod setup --driver %s%s%s",
				    branch ? gm_format(pool, "%u", branch) : "BRANCH-OR-RUNFILE",
				    flavour ? " --flavour " : "", gm_or(flavour, ""));

	gm_refuse(planner, fix, "driver %s does not suit: %s", gm_driver_label(pool, driver),
		  need_of(pool, gpu, driver));
}

/* With nothing to choose from, the plan still says what it would look for. */
static struct gm_wish wish_for(const struct gm_gpus *gpus, struct gm_wish wish)
{
	const bool any_branch = !wish.branch && !wish.version;

	gm_each(gpu, gpus) {
		const unsigned last = gpu->model.last_branch;

		if (any_branch && last && (!wish.branch || last < wish.branch))
			wish.branch = last;
		if (!wish.flavour)
			wish.flavour = gpu->model.flavour;
	}
	return wish;
}

static void warn_of_misfits(struct gm_planner *planner, const struct gm_gpus *gpus,
			    const struct gm_driver *driver)
{
	gm_each(gpu, gpus) {
		if (!gm_driver_suits(driver, gpu))
			gm_plan_warn(planner, "no driver at hand suits every GPU. Left out: %s",
				     need_of(planner->pool, gpu, driver));
		else if (gpu->model.architecture == GM_ARCH_NEWER)
			gm_plan_warn(
				planner,
				"10de:%04x is newer than gpumod's table, so it gets the newest "
				"open driver",
				gpu->model.device);
	}
}

bool gm_choose_driver(struct gm_planner *planner)
{
	const struct gm_gpus gpus = gm_gpus_to_suit(planner);
	struct gm_wish wish = effective_wish(planner);
	const struct candidate best = best_candidate(planner, &gpus, &wish);
	const bool suits_none = gpus.count > 0 && best.merits[MERIT_GPUS_SUITED] == 0;

	if (!planner->supplies->cache_read &&
	    !(best.merits[MERIT_INSTALLED] && best.merits[MERIT_HAS_LIBRARIES]) &&
	    !(planner->goal->kind == GM_GOAL_BUILD && best.merits[MERIT_INSTALLED])) {
		planner->plan.needs_cache = true;
		return false;
	}
	if (planner->online && !is_good_enough(planner, &gpus, &best) && !gm_need_catalog(planner))
		return false;
	if (best.driver.version && suits_none && (wish.branch || wish.version) &&
	    !gm_goal_is_package_hook(planner->goal)) {
		refuse_misfit(planner, gpus.at, &best.driver);
		return false;
	}
	if (!best.driver.version && !planner->online) {
		gm_refuse(planner, "sudo gpumod setup",
			  "there is no module and no source of the driver that the settings pin");
		return false;
	}
	if (!best.driver.version || (suits_none && planner->online)) {
		gm_settle_on(planner, &(struct gm_driver){ 0 }, wish_for(&gpus, wish));
		return true;
	}
	warn_of_misfits(planner, &gpus, &best.driver);
	wish.branch = gm_version_field(best.driver.version, 0);
	wish.flavour = best.driver.flavour;
	gm_settle_on(planner, &best.driver, wish);
	return true;
}
