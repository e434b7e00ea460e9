#include "gpumod/sys/trust.h"

#include <sys/stat.h>
#include <unistd.h>

bool gm_is_superuser(void)
{
	return geteuid() == 0;
}

static int trust_one(const struct gm_root *root, const char *path, const struct gm_stat *status,
		     bool is_parent, struct gm_error *err)
{
	/* In a sticky folder such as /tmp, others cannot replace what is ours. */
	const bool guarded =
		status->type == GM_FILE_LINK || (is_parent && (status->mode & S_ISVTX));
	const bool foreign = status->uid != 0 && status->uid != geteuid();
	const bool shared = (status->mode & S_IWOTH) || ((status->mode & S_IWGRP) && status->gid);
	const char *word = gm_shell_word(root->pool, path);

	if (foreign)
		return gm_fail_input(err, -EPERM,
				     gm_format(root->pool,
					       "use a copy that is root's, or: chown root: %s",
					       word),
				     "%s belongs to user %u, who could change what root runs", path,
				     status->uid);
	if (shared && !guarded)
		return gm_fail_input(
			err, -EPERM, gm_format(root->pool, "chmod go-w %s", word),
			"%s is writable by other users, who could change what root runs", path);
	return 0;
}

static int trust_upwards(const struct gm_root *root, const char *path, struct gm_error *err)
{
	bool is_parent = false;

	for (;; path = gm_dir_name(root->pool, path)) {
		struct gm_stat status;

		if (gm_lstat(root, path, &status) == 0) {
			GM_TRY(trust_one(root, path, &status, is_parent, err));
			is_parent = true;
		}
		if (gm_equal(path, "/") || gm_equal(path, "."))
			return 0;
	}
}

int gm_trust_path(const struct gm_root *root, const char *path, struct gm_error *err)
{
	const char *real = gm_real_path(root, path);

	GM_TRY(trust_upwards(root, path, err));
	return real && !gm_equal(real, path) ? trust_upwards(root, real, err) : 0;
}

static int trust_contents(const struct gm_root *root, const char *folder, struct gm_error *err)
{
	gm_auto(gm_pool_drop) struct gm_pool *pool = gm_pool_new();
	const struct gm_root scratch = gm_root_in(root, pool);
	struct gm_strings names = { 0 };

	GM_TRY(gm_fail_path(err, gm_list(&scratch, folder, &names), "read", folder));
	gm_each(name, &names) {
		const char *path = gm_path(pool, folder, *name);
		struct gm_stat status;

		GM_TRY(gm_fail_path(err, gm_lstat(&scratch, path, &status), "read", path));
		GM_TRY(trust_one(&scratch, path, &status, false, err));
		if (status.type == GM_FILE_FOLDER)
			GM_TRY(trust_contents(&scratch, path, err));
		else if (status.type == GM_FILE_LINK && gm_exists(&scratch, path))
			GM_TRY(gm_trust_path(&scratch, path, err));
	}
	return 0;
}

int gm_trust_tree(const struct gm_root *root, const char *path, struct gm_error *err)
{
	GM_TRY(gm_trust_path(root, path, err));
	return gm_is_folder(root, path) ? trust_contents(root, path, err) : 0;
}
