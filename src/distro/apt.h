/* Between the files of the apt back end. */
#pragma once

#include "package_manager.h"

/* Unless told otherwise, even a query writes apt's caches. */
#define GM_APT_READ_ONLY \
	"-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache=", "-oDir::Log::Planner="

int gm_apt_query(const struct gm_root *root, const char *const *argv, const char **text,
		 struct gm_error *err);
/* As apt's command line names it. */
const char *gm_apt_word(struct gm_pool *pool, const struct gm_package *package);

int gm_apt_forecast(const struct gm_root *root, const struct gm_transaction *transaction,
		    struct gm_forecast *forecast, struct gm_error *err);
int gm_apt_commit(const struct gm_root *root, const struct gm_transaction *transaction,
		  bool may_remove, struct gm_error *err);
bool gm_dpkg_interrupted(const struct gm_root *root, const struct gm_listings *installed);
int gm_dpkg_finish(const struct gm_root *root, const struct gm_listings *installed,
		   const struct gm_transaction *next, struct gm_error *err);
