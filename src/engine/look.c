/* All that a plan is made from. */
#include "gpumod/check.h"
#include "gpumod/paths.h"
#include "gpumod/probe.h"
#include "gpumod/progress.h"
#include "gpumod/sys/trust.h"
#include "stack.h"

void gm_warn_once(struct gm_session *session, const char *warning)
{
	if (gm_strings_have(&session->outcome->warnings, warning))
		return;
	gm_push(session->root->pool, &session->outcome->warnings, warning);
	gm_say(GM_LEVEL_WARNING, "Warning: %s", warning);
}

static bool is_installed_source(const struct gm_session *session, const struct gm_goal *goal)
{
	return goal->source_root == session->root &&
	       gm_starts_with(goal->source->path, "/usr/src/");
}

int gm_find_source_copy(struct gm_session *session, const struct gm_goal *goal,
			struct gm_error *err)
{
	const char *given = NULL, *kept = NULL;

	if (!goal->source)
		return 0;
	GM_TRY(gm_trust_tree(goal->source_root, goal->source->path, err));

	const char *copy = gm_source_copy_path(session->root->pool, &goal->source->driver);
	session->supplies.source_copied = is_installed_source(session, goal);
	if (session->supplies.source_copied || !gm_is_folder(session->root, copy))
		return 0;
	GM_TRY(gm_source_digest(goal->source_root, goal->source->path, &given, err));
	GM_TRY(gm_source_digest(session->root, copy, &kept, err));
	session->supplies.source_copied = gm_equal(given, kept);
	return 0;
}

/* A source that the user names stands in for any other of its version. */
static void prefer_named_source(const struct gm_session *session, const struct gm_goal *goal,
				struct gm_sources *sources)
{
	struct gm_pool *pool = session->root->pool;
	const char *copy = gm_source_copy_path(pool, &goal->source->driver);
	const bool installed = is_installed_source(session, goal);
	struct gm_sources kept = { 0 };

	gm_each(source, sources)
		if (!gm_driver_equal(&source->driver, &goal->source->driver) ||
		    (!installed && gm_equal(source->path, copy)))
			gm_push(pool, &kept, *source);
	if (installed)
		gm_push(pool, &kept, *goal->source);
	*sources = kept;
}

int gm_look(struct gm_session *session, const struct gm_goal *goal, struct gm_error *err)
{
	const bool reads_images = goal->kind == GM_GOAL_SETUP || gm_goal_is_package_hook(goal) ||
				  goal->kind == GM_GOAL_MATCH_DISK || session->resumed;
	const struct gm_probe_scope scope = {
		.all_kernels = goal->all_kernels || reads_images,
		.kernel = goal->kernel,
		.hurried = gm_goal_is_unattended(goal),
		.running_only = goal->kind == GM_GOAL_NODES && !goal->wants_status,
		.driver_only = !reads_images && !goal->wants_status,
	};
	struct gm_outcome *outcome = session->outcome;

	GM_TRY(gm_probe(session->root, &scope, &outcome->facts, err));
	/* The run that this very command has open is no interrupted one. */
	if (!goal->dry_run)
		outcome->facts.history.interrupted = session->resumed;
	outcome->verdict = gm_check(session->root->pool, &outcome->facts);
	outcome->looked = true;
	if (goal->source)
		prefer_named_source(session, goal, &outcome->facts.installs.sources);
	return 0;
}

static bool may_unload(const struct gm_goal *goal, const struct gm_facts *facts)
{
	if (goal->kind == GM_GOAL_BOOT || goal->kind == GM_GOAL_HOTPLUG ||
	    goal->kind == GM_GOAL_LOAD)
		return facts->loaded.nouveau || facts->loaded.nova || facts->history.interrupted;
	if (gm_goal_is_unattended(goal))
		return facts->settings.auto_reload && goal->kind == GM_GOAL_PACKAGES_CHANGED;
	return goal->kind != GM_GOAL_BUILD;
}

static void read_quick_supplies(struct gm_session *session, const struct gm_goal *goal)
{
	const struct gm_root *root = session->root;
	const struct gm_facts *facts = &session->outcome->facts;
	const struct gm_strings *promised = &session->journal.run.driver_packages;
	struct gm_supplies *supplies = &session->supplies;

	supplies->packages_interrupted =
		facts->history.interrupted && gm_packages_interrupted(root, facts);
	supplies->packages_unfinished =
		facts->history.interrupted &&
		gm_packages_installed(root, facts, promised).count < promised->count;
	supplies->dkms_held = gm_dkms_held(root);
	supplies->failed_builds = gm_failed_builds(root);
	(void)gm_list(root, GM_PERSISTENCE_DIR, &supplies->made_persistent);
	supplies->holders = facts->system.live && may_unload(goal, facts)
				    ? gm_probe_holders(root, facts)
				    : (struct gm_holders){ 0 };
}

static int read_cache(struct gm_session *session, struct gm_error *err)
{
	const struct gm_facts *facts = &session->outcome->facts;
	struct gm_supplies *supplies = &session->supplies;

	supplies->cached = (struct gm_cache_entries){ 0 };
	supplies->cache_read = true;
	gm_each(kernel, &facts->kernels) {
		struct gm_cache_entries entries = { 0 };

		if (kernel->examined)
			GM_TRY(gm_cache_lookup(session->root, facts, kernel, &entries, err));
		gm_each(entry, &entries)
			gm_push(session->root->pool, &supplies->cached, *entry);
	}
	return 0;
}

static int read_catalog(struct gm_session *session, const struct gm_goal *goal,
			struct gm_error *err)
{
	struct gm_catalog *catalog = &session->supplies.catalog;
	const int r = gm_packages_catalog(session->root, &session->outcome->facts, catalog, err);

	if (r >= 0 || !goal->dry_run)
		return r;
	/* A user without root cannot enter a root, and should still see the steps. */
	gm_warn_once(session, gm_copy(session->root->pool, err->message));
	*catalog = (struct gm_catalog){ .state = GM_CATALOG_NO_LISTS };
	return 0;
}

int gm_make_plan(struct gm_session *session, const struct gm_goal *goal, struct gm_plan *plan,
		 struct gm_error *err)
{
	const struct gm_outcome *outcome = session->outcome;

	read_quick_supplies(session, goal);
	gm_read_stack_supplies(session, goal);
	for (;;) {
		*plan = gm_plan(session->root->pool, &outcome->facts, &outcome->verdict.findings,
				&session->supplies, goal);
		if (plan->needs_cache)
			GM_TRY(read_cache(session, err));
		else if (plan->needs_catalog)
			GM_TRY(read_catalog(session, goal, err));
		else if (plan->needs_leftovers || plan->needs_toolkits || plan->needs_archives)
			GM_TRY(gm_read_slow_stack_supplies(session, goal, plan, err));
		else
			return 0;
	}
}
