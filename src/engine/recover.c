/* What the holder of the lock does first. */
#include "gpumod/paths.h"
#include "gpumod/progress.h"
#include "gpumod/sys/trust.h"
#include "internal.h"

static int check_trust(const struct gm_root *root, struct gm_error *err)
{
	for (const char *const *path = GM_LIST(GM_SETTINGS_FILE, GM_JOURNAL_DIR, GM_STATE_FILE,
					       GM_SOURCES_DIR, GM_WORK_DIR, GM_LOG_DIR);
	     *path; path++)
		GM_TRY(gm_trust_path(root, *path, err));
	return 0;
}

/* Gives -ENOENT once there is no run to go on with. */
static int load_or_clear(struct gm_session *session, const char *folder, struct gm_run *run,
			 struct gm_error *err)
{
	const struct gm_root *root = session->root;
	const int r = gm_run_load(root, folder, run);

	if (r == -ENOTSUP)
		return gm_fail_input(err, r, "upgrade gpumod", "a later gpumod wrote %s", folder);
	if (r == -ENOENT)
		GM_TRY(gm_run_forget(root, folder, err));
	if (r != -EBADMSG)
		return gm_fail_path(err, r, "read", folder);
	GM_TRY(gm_run_set_aside(root, folder, err));
	gm_warn_once(
		session,
		gm_format(root->pool,
			  "the journal %s is damaged and was set aside; that run cannot be undone",
			  folder));
	return -ENOENT;
}

/* The rest of the run is finished by planning anew, which sees what is still wrong. */
static int resume(struct gm_session *session, const struct gm_run *run, struct gm_error *err)
{
	const struct gm_root *root = session->root;

	GM_TRY(gm_run_sweep(root, run, err));
	GM_TRY(gm_reindex(root, run, err));
	session->journal.run = *run;
	session->resumed = true;
	return 0;
}

int gm_recover(struct gm_session *session, struct gm_error *err)
{
	const struct gm_root *root = session->root;
	const struct gm_strings folders = gm_run_folders(root);

	GM_TRY(check_trust(root, err));
	for (size_t i = folders.count; i-- > 0;) {
		struct gm_run run;
		const int r = load_or_clear(session, folders.at[i], &run, err);

		if (r == -ENOENT)
			continue;
		GM_TRY(r);
		if (run.state == GM_RUN_UNDOING) {
			gm_say(GM_LEVEL_INFO, "Finish undoing the interrupted %s", run.command);
			GM_TRY(gm_undo_run(session, &run, run.removal, err));
			session->finished_undo = true;
		} else if (run.state == GM_RUN_OPEN && !session->resumed) {
			GM_TRY(resume(session, &run, err));
		}
	}
	return 0;
}
