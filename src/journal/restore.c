/* Putting files back. What someone else has changed since is theirs, and stays. */
#include "gpumod/journal.h"
#include "gpumod/sys/write.h"

static bool is_ours(const struct gm_path_change *change, const char *print)
{
	return gm_strings_have(&change->ours, print) ||
	       (gm_starts_with(print, GM_PRINT_FILE) &&
		gm_strings_have(&change->ours, GM_PRINT_ANY_FILE));
}

static int restore_content(const struct gm_root *root, const struct gm_run *run,
			   const struct gm_path_change *change, struct gm_error *err)
{
	const char *saved = gm_run_saved_file(root->pool, run, change), *print = NULL;
	struct gm_stat status;

	/* A damaged copy of an initramfs must never replace a whole one. */
	GM_TRY(gm_fingerprint(root, saved, &print, err));
	if (!gm_equal(print, change->before))
		return gm_fail(err, -EBADMSG, NULL, "%s, the saved copy of %s, is damaged", saved,
			       change->path);
	GM_TRY(gm_copy_file(root, saved, root, change->path, change->mode, err));
	if (gm_lstat(root, change->path, &status) == 0 && status.uid == change->uid &&
	    status.gid == change->gid)
		return 0;
	return gm_set_owner(root, change->path, change->uid, change->gid, err);
}

static int restore(const struct gm_root *root, const struct gm_run *run,
		   const struct gm_path_change *change, struct gm_error *err)
{
	const char *target = gm_after(change->before, GM_PRINT_LINK);

	if (gm_equal(change->before, GM_PRINT_ABSENT)) {
		const int r = gm_remove(root, change->path, err);

		return r == -ENOTEMPTY ? 0 : r; /* others have come to use the folder */
	}
	if (gm_equal(change->before, GM_PRINT_FOLDER))
		return gm_make_folders(root, change->path, err);
	/* Its folder went with a kernel or a package, and so would it have. */
	if (!gm_is_folder(root, gm_dir_name(root->pool, change->path)))
		return 0;
	return target ? gm_write_link(root, change->path, target, err)
		      : restore_content(root, run, change, err);
}

int gm_run_sweep(const struct gm_root *root, const struct gm_run *run, struct gm_error *err)
{
	gm_each(change, &run->changes) {
		const char *staged = gm_staging_path(root->pool, change->path);

		GM_TRY(gm_remove(root, staged, err));
	}
	return 0;
}

int gm_run_restore_files(const struct gm_root *root, const struct gm_run *run,
			 struct gm_restored *restored, struct gm_error *err)
{
	GM_TRY(gm_run_sweep(root, run, err));
	for (size_t i = run->changes.count; i-- > 0;) {
		const struct gm_path_change *change = &run->changes.at[i];
		const char *print = NULL;

		GM_TRY(gm_fingerprint(root, change->path, &print, err));
		if (gm_equal(print, change->before))
			continue;
		if (is_ours(change, print))
			GM_TRY(restore(root, run, change, err));
		else if (gm_equal(print, GM_PRINT_ABSENT))
			continue;
		else if (change->image_of)
			gm_strings_add_once(root->pool, &restored->stale_images, change->image_of);
		else
			gm_strings_add_once(root->pool, &restored->kept, change->path);
	}
	return 0;
}
