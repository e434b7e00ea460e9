#include "scratch.h"

#include <stdlib.h>

static void remove_scratch(int status, void *dir)
{
	gm_auto(gm_pool_drop) struct gm_pool *own = gm_pool_new();
	const struct gm_root host = { .pool = own, .dir = "" };

	(void)status;
	(void)gm_remove_tree(&host, dir, NULL);
	free(dir);
}

struct gm_root scratch_root(void)
{
	char *dir = strdup("/tmp/gpumod-unit-XXXXXX");
	struct gm_root root;

	ck_assert(dir && mkdtemp(dir));
	ck_assert_int_eq(on_exit(remove_scratch, dir), 0);
	ck_assert_int_eq(gm_root_open(pool, dir, &root, NULL), 0);
	return root;
}

void put_file(const struct gm_root *root, const char *path, const char *text)
{
	ck_assert_int_eq(gm_make_folders(root, gm_dir_name(pool, path), NULL), 0);
	ck_assert_int_eq(gm_write_text(root, path, text, NULL), 0);
}

void put_link(const struct gm_root *root, const char *path, const char *target)
{
	ck_assert_int_eq(gm_make_folders(root, gm_dir_name(pool, path), NULL), 0);
	ck_assert_int_eq(gm_write_link(root, path, target, NULL), 0);
}
