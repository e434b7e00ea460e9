/* From a path of the machine to a path of the host, without ever leaving the root. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gpumod/sys/snapshot.h"

#define LINK_LIMIT 40 /* the kernel's */

int gm_root_open(struct gm_pool *pool, const char *dir, struct gm_root *root, struct gm_error *err)
{
	char real[PATH_MAX] = "/";
	struct stat status;

	if (dir && (!realpath(dir, real) || stat(real, &status) < 0))
		return gm_fail_input(err, gm_errno(), NULL, "cannot use %s as the root: %s", dir,
				     strerror(errno));
	if (dir && !S_ISDIR(status.st_mode))
		return gm_fail_input(err, -ENOTDIR, NULL,
				     "cannot use %s as the root: it is not a folder", dir);
	*root = (struct gm_root){ .pool = pool,
				  .dir = gm_equal(real, "/") ? "" : gm_copy(pool, real) };
	return 0;
}

const char *gm_absolute(struct gm_pool *pool, const char *path)
{
	char real[PATH_MAX];

	if (realpath(path, real))
		return gm_copy(pool, real);
	return *path == '/' || !getcwd(real, sizeof(real)) ? path : gm_path(pool, real, path);
}

/* The size of the link's target, -EINVAL for any other file, or another negative errno. */
static int target_of(const struct gm_root *root, const char *walked, char target[PATH_MAX])
{
	struct gm_entry *entry = NULL;

	if (!root->snapshot) {
		const ssize_t size = readlink(walked, target, PATH_MAX);

		return size < 0 ? gm_errno() : (int)size;
	}
	GM_TRY(gm_snapshot_visit(root, walked + strlen(root->dir), &entry));
	if (!entry->target)
		return -EINVAL;
	return *entry->target ? snprintf(target, PATH_MAX, "%s", entry->target) : -ENOENT;
}

/* Walks name by name as the kernel would in a chroot. `walked` starts with the root's folder. */
static int walk(const struct gm_root *root, const char *path, enum gm_follow follow,
		char walked[PATH_MAX])
{
	char pending[PATH_MAX], target[PATH_MAX];
	const size_t top = strlen(root->dir);
	size_t size = top;
	unsigned links = 0;

	if (snprintf(pending, sizeof(pending), "%s", path) >= PATH_MAX)
		return -ENAMETOOLONG;
	memcpy(walked, root->dir, top + 1);
	for (const char *rest = pending; *(rest += strspn(rest, "/"));) {
		const char *name = rest;
		const size_t length = strcspn(name, "/"), parent = size;

		rest += length;
		if (length == 1 && name[0] == '.')
			continue;
		if (length == 2 && name[0] == '.' && name[1] == '.') {
			while (size > top && walked[--size] != '/')
				;
			walked[size] = '\0';
			continue;
		}
		if (size + length + 1 >= PATH_MAX)
			return -ENAMETOOLONG;
		size += (size_t)snprintf(walked + size, PATH_MAX - size, "/%.*s", (int)length,
					 name);
		if (follow == GM_KEEP_LAST && rest[strspn(rest, "/")] == '\0')
			break;

		const int got = target_of(root, walked, target);
		if (got == -EINVAL)
			continue;
		GM_TRY(got);
		if (++links > LINK_LIMIT)
			return -ELOOP;
		if ((size_t)got + strlen(rest) >= PATH_MAX)
			return -ENAMETOOLONG;
		memmove(pending + got, rest, strlen(rest) + 1);
		rest = memcpy(pending, target, (size_t)got);
		size = target[0] == '/' ? top : parent;
		walked[size] = '\0';
	}
	return 0;
}

int gm_host_path(const struct gm_root *root, const char *path, enum gm_follow follow,
		 const char **host_path)
{
	char walked[PATH_MAX];

	if (gm_root_replays(root))
		return -ENOENT;
	if (gm_root_is_live(root)) {
		*host_path = path;
		return 0;
	}
	GM_TRY(walk(root, path, follow, walked));
	*host_path = gm_copy(root->pool, walked);
	return 0;
}

int gm_resolve(const struct gm_root *root, const char *path, enum gm_follow follow,
	       const char **resolved)
{
	char walked[PATH_MAX];

	GM_TRY(walk(root, path, follow, walked));

	const char *inside = walked + strlen(root->dir);
	*resolved = *inside ? gm_copy(root->pool, inside) : "/";
	return 0;
}

const char *gm_real_path(const struct gm_root *root, const char *path)
{
	const char *real = NULL;

	return gm_resolve(root, path, GM_FOLLOW, &real) < 0 ? NULL : real;
}
