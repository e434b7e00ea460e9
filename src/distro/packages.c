/* Asking the package manager. */
#include "gpumod/packages.h"

#include "gpumod/package_names.h"
#include "gpumod/sys/file_lock.h"
#include "gpumod/sys/signals.h"
#include "gpumod/version.h"
#include "package_manager.h"
#include "package_offers.h"

#define LOCK_POLL_MS 200

static const struct gm_package_manager *const managers[] = {
	[GM_FAMILY_DEBIAN] = &gm_apt,
	[GM_FAMILY_UBUNTU] = &gm_apt,
	[GM_FAMILY_FEDORA] = &gm_dnf,
};

const struct gm_package_manager *gm_package_manager_of(const struct gm_root *root,
						       const struct gm_facts *facts)
{
	const size_t family = facts->system.family;
	const struct gm_package_manager *manager =
		family < GM_COUNT(managers) ? managers[family] : NULL;

	return manager && gm_find_program(root, manager->program) ? manager : NULL;
}

int gm_need_package_manager(const struct gm_root *root, const struct gm_facts *facts,
			    const struct gm_package_manager **manager, struct gm_error *err)
{
	*manager = gm_package_manager_of(root, facts);
	if (*manager)
		return 0;
	gm_fail(err, -ENOSYS, "install the packages by hand",
		"this machine has no package manager that gpumod can drive");
	return -ENOSYS;
}

/* Headers, compilers and extra modules, for every kernel. */
static struct gm_strings build_package_names(struct gm_pool *pool, const struct gm_facts *facts)
{
	const struct gm_system *system = &facts->system;
	struct gm_strings all = gm_compiler_packages(pool, system, NULL), names = { 0 };

	gm_each(kernel, &facts->kernels) {
		const struct gm_strings compiler = gm_compiler_packages(pool, system, kernel);

		gm_strings_add_list(pool, &all, gm_strings_list(pool, &compiler));
		if (!gm_is_kernel_release(kernel->release))
			continue;
		gm_push(pool, &all, gm_headers_package(pool, system, kernel->release));
		gm_push(pool, &all, gm_headers_metapackage(pool, system, kernel->release));
		gm_push(pool, &all, gm_extra_modules_package(pool, system, kernel->release));
	}
	gm_each(name, &all)
		if (*name)
			gm_strings_add_once(pool, &names, *name);
	return names;
}

/* rpm's names for one kernel end in its version: kernel-devel-5.14.0-503.el9.x86_64. */
static bool is_listed(struct gm_pool *pool, const struct gm_listings *listings, const char *name)
{
	gm_each(listing, listings) {
		const char *rest = gm_after(name, listing->name);

		if (gm_equal(rest, "") ||
		    (rest && listing->architecture &&
		     gm_equal(rest,
			      gm_format(pool, "-%s.%s", listing->version, listing->architecture))))
			return true;
	}
	return false;
}

/* An image has no running kernel, and boots its next one. */
static const char *target_release(const struct gm_facts *facts)
{
	const struct gm_kernel *next = gm_next_kernel(facts);
	const char *release = gm_or(facts->running_release, next ? next->release : NULL);

	return gm_is_kernel_release(release) ? release : NULL;
}

int gm_packages_catalog(const struct gm_root *root, const struct gm_facts *facts,
			struct gm_catalog *catalog, struct gm_error *err)
{
	const struct gm_package_manager *manager = gm_package_manager_of(root, facts);
	const enum gm_family family = facts->system.family;
	struct gm_catalog found = { .state = GM_CATALOG_NO_MANAGER,
				    .untested = family != GM_FAMILY_DEBIAN };
	struct gm_pool *pool = root->pool;

	if (!manager) {
		*catalog = found;
		return 0;
	}

	const char *release = target_release(facts);
	const struct gm_strings wanted = build_package_names(pool, facts);
	struct gm_strings patterns = gm_driver_name_patterns(pool, family, release);
	struct gm_listings listings = { 0 };
	gm_strings_add_list(pool, &patterns, gm_strings_list(pool, &wanted));
	GM_TRY(manager->list(root, &patterns, &listings, err));

	const struct gm_strings in_doubt = gm_packages_in_doubt(pool, family, &listings);
	if (in_doubt.count > 0 && manager->inspect)
		GM_TRY(manager->inspect(root, &in_doubt, &listings, err));

	const struct gm_offer_search search = gm_find_offers(pool, family, release, &listings);
	found.state = GM_CATALOG_READ;
	found.offers = search.offers;
	gm_each(name, &wanted)
		if (is_listed(pool, &listings, *name))
			gm_push(pool, &found.available, *name);
	if (!search.downloadable || search.incomplete)
		GM_TRY(manager->examine_sources(root, &facts->system, &found, err));
	if (search.offers.count > 0 && !search.incomplete)
		found.missing_repository = NULL;
	*catalog = found;
	return 0;
}

int gm_packages_toolkits(const struct gm_root *root, const struct gm_facts *facts,
			 struct gm_toolkit_offers *toolkits, struct gm_error *err)
{
	const struct gm_package_manager *manager = gm_package_manager_of(root, facts);
	struct gm_strings patterns = { 0 };
	struct gm_listings listings = { 0 };

	gm_strings_add_list(root->pool, &patterns, GM_TOOLKIT_NAME_PATTERNS);
	if (manager)
		GM_TRY(manager->list(root, &patterns, &listings, err));
	*toolkits = gm_find_toolkits(root->pool, &listings);
	return 0;
}

int gm_packages_refresh(const struct gm_root *root, const struct gm_facts *facts,
			struct gm_error *err)
{
	const struct gm_package_manager *manager = NULL;

	GM_TRY(gm_need_package_manager(root, facts, &manager, err));
	return manager->refresh(root, err);
}

static const char *lock_holder(const struct gm_root *root, const struct gm_package_manager *manager)
{
	for (const char *const *path = manager->lock_files; *path; path++) {
		const char *holder = gm_file_lock_holder(root, *path);

		if (holder)
			return gm_format(root->pool, "%s holds %s", holder, *path);
	}
	return NULL;
}

int gm_packages_wait(const struct gm_root *root, const struct gm_facts *facts, unsigned seconds,
		     struct gm_error *err)
{
	const struct gm_package_manager *manager = gm_package_manager_of(root, facts);
	const int64_t deadline = gm_monotonic_ms() + seconds * (int64_t)1000;

	for (const char *holder; manager && (holder = lock_holder(root, manager));) {
		if (gm_stop_requested())
			return gm_fail(err, -EINTR, NULL, "interrupted");
		if (gm_monotonic_ms() >= deadline)
			return gm_fail_locked(err, -EWOULDBLOCK, "try again when it has finished",
					      "the package manager is busy: %s", holder);
		gm_sleep_ms(LOCK_POLL_MS);
	}
	return 0;
}

/* Nothing, where that cannot be learnt. */
static struct gm_listings installed_packages(const struct gm_root *root,
					     const struct gm_facts *facts)
{
	const struct gm_package_manager *manager = gm_package_manager_of(root, facts);
	struct gm_listings installed = { 0 };

	if (manager)
		(void)manager->installed(root, &installed, NULL);
	return installed;
}

bool gm_packages_interrupted(const struct gm_root *root, const struct gm_facts *facts)
{
	const struct gm_package_manager *manager = gm_package_manager_of(root, facts);

	/* One that is at work looks just the same. */
	if (!manager || !manager->interrupted || lock_holder(root, manager))
		return false;

	const struct gm_listings installed = installed_packages(root, facts);
	return manager->interrupted(root, &installed);
}

struct gm_strings gm_packages_installed(const struct gm_root *root, const struct gm_facts *facts,
					const struct gm_strings *names)
{
	struct gm_strings found = { 0 };

	if (names->count == 0)
		return found;

	const struct gm_listings installed = installed_packages(root, facts);
	gm_each(name, names)
		if (is_listed(root->pool, &installed, *name))
			gm_push(root->pool, &found, *name);
	return found;
}

struct gm_strings gm_packages_of_other_drivers(const struct gm_root *root,
					       const struct gm_facts *facts, const char *version)
{
	const struct gm_listings installed = installed_packages(root, facts);
	struct gm_strings found = { 0 };

	gm_each(package, &installed) {
		const unsigned branch = gm_package_branch(package);

		if (branch && branch != gm_version_field(version, 0))
			gm_strings_add_once(root->pool, &found, package->name);
	}
	return found;
}

const char *gm_package_owning(const struct gm_root *root, const struct gm_facts *facts,
			      const char *path)
{
	const struct gm_package_manager *manager = gm_package_manager_of(root, facts);

	return manager ? manager->owner(root, gm_or(gm_real_path(root, path), path)) : NULL;
}
