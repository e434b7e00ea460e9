/* depmod.d: which of two modules of one name gets into the index. */
#include <fnmatch.h>
#include <limits.h>

#include "driver.h"

/* A file hides its namesakes in later folders. The rest are read in order of name. */
static struct gm_strings read_lines(const struct gm_root *root)
{
	static const char *const folders[] = { "/etc", "/run", "/usr/local/lib", "/usr/lib",
					       "/lib" };
	struct gm_pool *pool = root->pool;
	struct gm_strings names = { 0 }, lines = { 0 };

	for (size_t i = 0; i < GM_COUNT(folders); i++) {
		const struct gm_strings files =
			gm_glob(root, gm_path(pool, folders[i], "depmod.d/*.conf"));

		gm_each(file, &files)
			gm_strings_add_once(pool, &names, gm_base_name(*file));
	}
	gm_strings_sort(&names);
	gm_each(name, &names) {
		const char *text = NULL;

		for (size_t i = 0; !text && i < GM_COUNT(folders); i++)
			text = gm_read_text(root,
					    gm_format(pool, "%s/depmod.d/%s", folders[i], *name));

		const struct gm_strings more = gm_split(pool, text, "\n");
		gm_strings_add_list(pool, &lines, gm_strings_list(pool, &more));
	}
	return lines;
}

static bool is_under(struct gm_pool *pool, const struct gm_module_tree *tree,
		     const struct gm_module_file *file, const char *subfolder)
{
	return gm_starts_with(file->path, gm_format(pool, "%s/%s/", tree->folder, subfolder));
}

/* Lower is better. */
static int rank(struct gm_pool *pool, const struct gm_strings *lines,
		const struct gm_module_tree *tree, const struct gm_module_file *file)
{
	struct gm_strings order = { 0 };
	int elsewhere = INT_MAX;

	gm_each(line, lines) {
		const struct gm_strings words = gm_split(pool, *line, " \t");

		if (words.count >= 4 && gm_equal(words.at[0], "override") &&
		    gm_equal(gm_module_canonical(pool, words.at[1]), file->name) &&
		    fnmatch(words.at[2], tree->release, 0) == 0 &&
		    is_under(pool, tree, file, words.at[3]))
			return -1;
		for (size_t i = 1; i < words.count && gm_equal(words.at[0], "search"); i++)
			gm_push(pool, &order, words.at[i]);
	}
	if (order.count == 0)
		gm_push(pool, &order, "updates");
	gm_each(subfolder, &order) {
		if (gm_equal(*subfolder, "built-in"))
			elsewhere = (int)(subfolder - order.at);
		else if (is_under(pool, tree, file, *subfolder))
			return (int)(subfolder - order.at);
	}
	return elsewhere;
}

bool gm_depmod_prefers(const struct gm_root *root, const struct gm_module_tree *tree,
		       const struct gm_module_file *file, const struct gm_module_file *other)
{
	const struct gm_strings lines = read_lines(root);

	return rank(root->pool, &lines, tree, file) < rank(root->pool, &lines, tree, other);
}
