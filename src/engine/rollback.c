/* `rollback` and `revert`. */
#include "gpumod/initramfs.h"
#include "gpumod/lock.h"
#include "gpumod/paths.h"
#include "gpumod/progress.h"
#include "gpumod/runfile.h"
#include "gpumod/sys/signals.h"
#include "gpumod/sys/write.h"
#include "internal.h"

#define FILES_NAMED 3

GM_VECTOR(runs, struct gm_run);

/* Latest first. */
static struct runs runs_to_undo(const struct gm_session *session, const struct gm_undo_goal *goal)
{
	const struct gm_strings folders = gm_run_folders(session->root);
	struct runs runs = { 0 };

	/* A rollback that was interrupted has just been finished, and that was the request. */
	if (session->finished_undo && !goal->all_runs)
		return runs;
	for (size_t i = folders.count; i-- > 0 && (goal->all_runs || runs.count == 0);) {
		struct gm_run run;

		if (gm_run_load(session->root, folders.at[i], &run) == 0)
			gm_push(session->root->pool, &runs, run);
	}
	return runs;
}

/* Many files of one folder go by its name. */
static const char *name_of(struct gm_pool *pool, const struct gm_run *run, const char *path)
{
	const char *folder = gm_dir_name(pool, path);
	const char *prefix = gm_format(pool, "%s/", folder);
	size_t neighbours = 0;

	gm_each(change, &run->changes) {
		const char *name = gm_after(change->path, prefix);

		neighbours += name && !strchr(name, '/');
	}
	return neighbours > FILES_NAMED ? gm_format(pool, "%zu files in %s", neighbours, folder)
					: path;
}

static struct gm_step step_for(struct gm_pool *pool, const struct gm_run *run)
{
	struct gm_strings parts = { 0 };

	gm_each(change, &run->changes)
		if (!gm_strings_have(&change->ours, GM_PRINT_FOLDER))
			gm_strings_add_once(pool, &parts, name_of(pool, run, change->path));
	if (run->has_old_packages)
		gm_push(pool, &parts, "the driver's packages");
	return (struct gm_step){
		.kind = GM_STEP_UNDO,
		.summary = gm_format(pool, "Undo %s%s%s", run->command, parts.count ? ": " : "",
				     gm_join(pool, &parts, ", ")),
	};
}

/* Old libraries beside a module that cannot be swapped would break the next job. */
static int wait_if_busy(struct gm_session *session, const struct gm_undo_goal *goal,
			const struct runs *runs, struct gm_error *err)
{
	const struct gm_goal unload = { .kind = GM_GOAL_UNLOAD,
					.dry_run = goal->dry_run,
					.wait_s = goal->wait_s };
	struct gm_plan plan = { 0 };
	bool changes_libraries = false;

	gm_each(run, runs)
		changes_libraries |= run->has_old_packages || gm_run_changes(run, GM_RUNFILE_LIST);
	if (!changes_libraries)
		return 0;
	GM_TRY(gm_look(session, &unload, err));
	GM_TRY(gm_plan_when_free(session, &unload, &plan, err));
	session->outcome->wait = plan.wait;
	return 0;
}

static void note_packages(struct gm_session *session)
{
	const struct gm_root *root = session->root;
	const struct gm_facts *facts = &session->outcome->facts;
	const struct gm_strings left = gm_packages_installed(root, facts, &session->packages_added);
	struct gm_strings *notes = &session->outcome->notes;

	if (left.count == 0)
		return;
	gm_push(root->pool, notes,
		gm_format(root->pool, "These packages, which gpumod installed, stay: %s",
			  gm_join(root->pool, &left, " ")));
	gm_each(rule, &facts->modprobe.rules) {
		const struct gm_rules alone = { .at = rule, .count = 1 };
		const char *owner = gm_rules_stop(&alone, "nouveau")
					    ? gm_package_owning(root, facts, rule->file)
					    : NULL;

		if (owner)
			gm_strings_add_once(root->pool, notes,
					    gm_format(root->pool,
						      "%s still blacklists nouveau, in %s.", owner,
						      rule->file));
	}
}

static int undo_runs(struct gm_session *session, const struct gm_undo_goal *goal,
		     const struct runs *runs, struct gm_error *err)
{
	struct gm_outcome *outcome = session->outcome;

	gm_each(run, runs) {
		gm_push(session->root->pool, &outcome->steps, step_for(session->root->pool, run));
		if (goal->dry_run)
			continue;

		struct gm_step *step = gm_last(&outcome->steps);
		gm_say(GM_LEVEL_INFO, "%s", step->summary);
		step->state = GM_STEP_IS_FAILED;
		GM_TRY(gm_undo_run(session, run,
				   goal->remove_packages ? GM_REMOVE_ALL_PACKAGES
							 : GM_REMOVE_NO_PACKAGES,
				   err));
		step->state = GM_STEP_IS_DONE;
		outcome->changed = true;
	}
	return 0;
}

static int undo(struct gm_session *session, const struct gm_undo_goal *goal, struct gm_error *err)
{
	const struct gm_goal match = { .kind = GM_GOAL_MATCH_DISK,
				       .dry_run = goal->dry_run,
				       .wait_s = goal->wait_s };
	const struct gm_root *root = session->root;
	struct gm_outcome *outcome = session->outcome;

	if (!goal->dry_run)
		GM_TRY(gm_recover(session, err));
	outcome->changed = session->finished_undo;

	const struct runs runs = runs_to_undo(session, goal);
	GM_TRY(wait_if_busy(session, goal, &runs, err));
	if (!outcome->wait.what)
		GM_TRY(undo_runs(session, goal, &runs, err));
	session->journal.run = (struct gm_run){ 0 };
	session->resumed = false;
	if (!outcome->changed) {
		GM_TRY(gm_look(session, &match, err));
		/* Those steps follow from the files as they will be, which a dry run cannot see. */
		if (goal->dry_run && outcome->steps.count > 0 && outcome->facts.system.live)
			gm_push(root->pool, &outcome->notes,
				"Then the running driver would be made to match the files, which "
				"may unload it.");
		return 0;
	}

	GM_TRY(gm_converge(session, &match, err));
	note_packages(session);
	if (gm_run_folders(root).count > 0) {
		gm_initramfs_record(root, &outcome->facts);
		return 0;
	}
	GM_TRY(gm_remove_tree(root, GM_IMAGE_RECORDS_DIR, err));
	return goal->all_runs ? gm_remove_tree(root, GM_SOURCES_DIR, err) : 0;
}

int gm_undo(const struct gm_root *root, const struct gm_undo_goal *goal, struct gm_outcome *outcome,
	    struct gm_error *err)
{
	struct gm_session session = { .root = root, .outcome = outcome, .journal.root = root };

	outcome->dry_run = goal->dry_run;
	if (goal->dry_run)
		return undo(&session, goal, err);

	int lock = gm_lock(root, goal->wait_s ? goal->wait_s : GM_LOCK_WAIT_S, err);
	GM_TRY(lock);
	gm_hold_stop_signals();

	const int r = undo(&session, goal, err);
	gm_serve_and_unlock(root, &lock);
	return r;
}
