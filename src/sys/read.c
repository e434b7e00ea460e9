#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "gpumod/sys/snapshot.h"

void gm_close(int *fd)
{
	if (*fd >= 0)
		(void)close(*fd);
	*fd = -1;
}

static enum gm_file_type type_of(mode_t mode)
{
	switch (mode & S_IFMT) {
	case S_IFREG:
		return GM_FILE_REGULAR;
	case S_IFDIR:
		return GM_FILE_FOLDER;
	case S_IFLNK:
		return GM_FILE_LINK;
	case S_IFCHR:
		return GM_FILE_CHARACTER;
	case S_IFBLK:
		return GM_FILE_BLOCK;
	default:
		return GM_FILE_OTHER;
	}
}

static int64_t nanoseconds(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec);
}

static int stat_entry(const struct gm_root *root, const char *path, enum gm_follow follow,
		      struct gm_stat *out)
{
	struct gm_entry *entry = NULL;

	GM_TRY(gm_snapshot_find(root, path, follow, &entry));
	entry->detailed = true;
	*out = entry->stat;
	return 0;
}

static int stat_path(const struct gm_root *root, const char *path, enum gm_follow follow,
		     struct gm_stat *out)
{
	const char *host = NULL;
	struct stat status;

	*out = (struct gm_stat){ .type = GM_FILE_ABSENT };
	if (root->snapshot)
		return stat_entry(root, path, follow, out);
	GM_TRY(gm_host_path(root, path, follow, &host));
	if (fstatat(AT_FDCWD, host, &status, follow == GM_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
		return gm_errno();
	*out = (struct gm_stat){
		.type = type_of(status.st_mode),
		.mode = status.st_mode & 07777,
		.uid = status.st_uid,
		.gid = status.st_gid,
		.major = major(status.st_rdev),
		.minor = minor(status.st_rdev),
		.size = (uint64_t)status.st_size,
		.device = status.st_dev,
		.inode = status.st_ino,
		.modified_ns = nanoseconds(status.st_mtim),
		.changed_ns = nanoseconds(status.st_ctim),
	};
	return 0;
}

int gm_stat(const struct gm_root *root, const char *path, struct gm_stat *stat)
{
	return stat_path(root, path, GM_FOLLOW, stat);
}

int gm_lstat(const struct gm_root *root, const char *path, struct gm_stat *stat)
{
	return stat_path(root, path, GM_KEEP_LAST, stat);
}

static int open_regular(const struct gm_root *root, const char *path, uint64_t limit)
{
	const char *host = NULL;
	struct stat status;

	/* Look first: merely opening a device can have effects. */
	GM_TRY(gm_host_path(root, path, GM_FOLLOW, &host));
	if (stat(host, &status) < 0)
		return gm_errno();
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
	/* Files of /sys claim 4096 bytes whatever they hold. */
	if (status.st_size > 4096 && (uint64_t)status.st_size > limit)
		return -EFBIG;

	int fd = open(host, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? gm_errno() : fd;
}

int gm_open(const struct gm_root *root, const char *path)
{
	return open_regular(root, path, UINT64_MAX);
}

static int read_file(const struct gm_root *root, const char *path, size_t limit,
		     struct gm_bytes *bytes)
{
	gm_auto(gm_close) int fd = open_regular(root, path, limit);
	struct gm_buffer content = { 0 };
	char chunk[16 * GM_KIB];
	ssize_t got;

	if (fd < 0)
		return fd;
	while ((got = read(fd, chunk, sizeof(chunk))) > 0) {
		if (content.size + (size_t)got > limit)
			return -EFBIG;
		gm_append_bytes(root->pool, &content, chunk, (size_t)got);
	}
	if (got < 0)
		return gm_errno();
	*bytes = (struct gm_bytes){ gm_buffer_text(&content), content.size };
	return 0;
}

int gm_read(const struct gm_root *root, const char *path, size_t limit, struct gm_bytes *bytes)
{
	return (root->snapshot ? gm_snapshot_read : read_file)(root, path, limit, bytes);
}

static void close_folder(DIR **folder)
{
	if (*folder)
		(void)closedir(*folder);
}

int gm_list(const struct gm_root *root, const char *path, struct gm_strings *sorted_names)
{
	struct gm_strings names = { 0 };
	const char *host = NULL;

	*sorted_names = names;
	if (root->snapshot)
		return gm_snapshot_list(root, path, sorted_names);
	GM_TRY(gm_host_path(root, path, GM_FOLLOW, &host));

	gm_auto(close_folder) DIR *folder = opendir(host);
	if (!folder)
		return gm_errno();
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (gm_equal(entry->d_name, ".") || gm_equal(entry->d_name, ".."))
			continue;
		if (names.count == GM_FOLDER_LIMIT)
			return -EFBIG;
		gm_push(root->pool, &names, gm_copy(root->pool, entry->d_name));
	}
	gm_strings_sort(&names);
	*sorted_names = names;
	return 0;
}

const char *gm_read_link(const struct gm_root *root, const char *path)
{
	const char *host = NULL;
	struct gm_entry *entry = NULL;
	char target[PATH_MAX];

	if (root->snapshot)
		return gm_snapshot_find(root, path, GM_KEEP_LAST, &entry) < 0 ? NULL
									      : entry->target;
	if (gm_host_path(root, path, GM_KEEP_LAST, &host) < 0)
		return NULL;

	ssize_t size = readlink(host, target, sizeof(target));
	return size < 0 ? NULL : gm_copy_n(root->pool, target, (size_t)size);
}

const char *gm_read_text(const struct gm_root *root, const char *path)
{
	struct gm_bytes bytes = { 0 };

	return gm_read(root, path, GM_TEXT_LIMIT, &bytes) < 0 ? NULL : bytes.data;
}

const char *gm_read_value(const struct gm_root *root, const char *path)
{
	const char *text = gm_read_text(root, path);

	return text ? gm_trim(root->pool, gm_copy_n(root->pool, text, strcspn(text, "\n"))) : NULL;
}

/* A snapshot gets no more than the type. */
static enum gm_file_type type_at(const struct gm_root *root, const char *path,
				 enum gm_follow follow)
{
	struct gm_entry *entry = NULL;
	struct gm_stat status;

	if (root->snapshot)
		return gm_snapshot_find(root, path, follow, &entry) < 0 ? GM_FILE_ABSENT
									: entry->stat.type;
	(void)stat_path(root, path, follow, &status);
	return status.type;
}

bool gm_exists(const struct gm_root *root, const char *path)
{
	return type_at(root, path, GM_FOLLOW) != GM_FILE_ABSENT;
}

bool gm_is_file(const struct gm_root *root, const char *path)
{
	return type_at(root, path, GM_FOLLOW) == GM_FILE_REGULAR;
}

bool gm_is_folder(const struct gm_root *root, const char *path)
{
	return type_at(root, path, GM_FOLLOW) == GM_FILE_FOLDER;
}

struct gm_strings gm_glob(const struct gm_root *root, const char *pattern)
{
	struct gm_strings parts = gm_split(root->pool, pattern, "/"), paths = { 0 };

	gm_push(root->pool, &paths, "/");
	gm_each(part, &parts) {
		struct gm_strings deeper = { 0 };

		gm_each(parent, &paths) {
			const char *plain = gm_path(root->pool, *parent, *part);
			struct gm_strings names = { 0 };

			if (strpbrk(*part, "*?["))
				(void)gm_list(root, *parent, &names);
			else if (part != gm_last(&parts) ||
				 type_at(root, plain, GM_KEEP_LAST) != GM_FILE_ABSENT)
				gm_push(root->pool, &deeper, plain);
			gm_each(name, &names)
				if (deeper.count < GM_FOLDER_LIMIT &&
				    fnmatch(*part, *name, FNM_PERIOD) == 0)
					gm_push(root->pool, &deeper,
						gm_path(root->pool, *parent, *name));
		}
		paths = deeper;
	}
	return paths;
}

const char *gm_find_program(const struct gm_root *root, const char *name)
{
	struct gm_strings folders = gm_split(root->pool, GM_CHILD_PATH, ":");

	gm_each(folder, &folders) {
		const char *path = gm_path(root->pool, *folder, name);

		if (gm_is_file(root, path))
			return path;
	}
	return NULL;
}
