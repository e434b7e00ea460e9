/* Comparing the files of a runfile or an archive with the machine's. */
#include "gpumod/runfile.h"
#include "gpumod/version.h"
#include "stack.h"

static bool has_print(const struct gm_root *root, const char *path, const char *print)
{
	const char *found = NULL;

	return print && gm_fingerprint(root, path, &found, NULL) == 0 && gm_equal(found, print);
}

static void note_owner(const struct gm_root *root, const struct gm_facts *facts, const char *path,
		       struct gm_delivery *delivery)
{
	const char *owner = gm_exists(root, path) ? gm_package_owning(root, facts, path) : NULL;

	if (owner)
		gm_strings_add_once(root->pool, &delivery->owners, owner);
}

/* The package manager is not asked about `ours`, the files that gpumod is known to have placed. */
static int compare(const struct gm_root *root, const struct gm_facts *facts,
		   const struct gm_strings *ours, struct gm_delivery *delivery,
		   struct gm_error *err)
{
	delivery->in_place = delivery->files.removed.count == 0;
	gm_each(path, &delivery->files.removed)
		if (!gm_strings_have(ours, *path))
			note_owner(root, facts, *path, delivery);
	gm_each(placement, &delivery->files.placed) {
		GM_TRY(gm_placement_print(root->pool, placement, &placement->print, err));
		delivery->in_place &= has_print(root, placement->path, placement->print);
		if (!gm_strings_have(ours, placement->path))
			note_owner(root, facts, placement->path, delivery);
	}
	return 0;
}

struct gm_strings gm_own_runfile_files(const struct gm_root *root)
{
	const struct gm_placements listed =
		gm_runfile_list_parse(root->pool, gm_read_text(root, GM_RUNFILE_LIST));
	struct gm_strings unchanged = { 0 };

	gm_each(placement, &listed)
		if (has_print(root, placement->path, placement->print))
			gm_push(root->pool, &unchanged, placement->path);
	return unchanged;
}

static bool needs_graphics(const struct gm_facts *facts, const struct gm_goal *goal)
{
	gm_each(gpu, &facts->hardware.gpus)
		if (gpu->drives_display)
			return !goal->headless;
	return false;
}

int gm_compare_runfile(const struct gm_root *root, const struct gm_facts *facts,
		       const struct gm_goal *goal, struct gm_delivery *delivery,
		       struct gm_error *err)
{
	const struct gm_strings ours = gm_own_runfile_files(root);
	struct gm_placements *placed = &delivery->files.placed;

	*delivery = (struct gm_delivery){ 0 };
	GM_TRY(gm_runfile_layout(root, facts, goal->runfile, goal->source->driver.version,
				 needs_graphics(facts, goal), placed, err));
	gm_each(path, &ours)
		if (!gm_placement_at(placed, *path))
			gm_push(root->pool, &delivery->files.removed, *path);
	GM_TRY(compare(root, facts, &ours, delivery, err));

	const char *list = gm_runfile_list_text(root->pool, placed);
	delivery->in_place &= gm_equal(gm_read_text(root, GM_RUNFILE_LIST), list);
	gm_push(root->pool, placed, { .path = GM_RUNFILE_LIST, .text = list, .mode = 0644 });
	return 0;
}

/* Other majors have other sonames, and programs may still need them. */
static bool is_superseded(const struct gm_archive *archive, const char *name)
{
	const char *version = gm_after(strstr(name, ".so."), ".so.");

	return !version ||
	       gm_version_field(version, 0) == gm_version_field(archive->library.version, 0);
}

/* What is left of an older release would win in ldconfig's eyes, or the compiler's. */
static void deliver_to(const struct gm_root *root, const struct gm_archive *archive,
		       const struct gm_placements *placements, const char *folder,
		       const char *prefix, struct gm_file_changes *files)
{
	const char *real = gm_or(gm_real_path(root, folder), folder);
	struct gm_strings names = { 0 };

	(void)gm_list(root, real, &names);
	gm_each(name, &names) {
		const char *path = gm_path(root->pool, real, *name);

		if (gm_starts_with(*name, prefix) && is_superseded(archive, *name) &&
		    !gm_starts_with(*name, "cudnn_frontend") && !gm_is_folder(root, path) &&
		    !gm_placement_at(placements, *name))
			gm_push(root->pool, &files->removed, path);
	}
	gm_each(placement, placements) {
		gm_push(root->pool, &files->placed, *placement);
		gm_last(&files->placed)->path = gm_path(root->pool, real, placement->path);
	}
}

int gm_compare_archive(const struct gm_root *root, const struct gm_facts *facts,
		       const struct gm_archive *archive, struct gm_delivery *delivery,
		       struct gm_error *err)
{
	const struct gm_toolkit *toolkit = facts->stack.default_toolkit;
	const char *stem = gm_product_stem(archive->product);
	struct gm_pool *pool = root->pool;
	/* /usr is the package manager's, so beside its toolkit they get a folder of their own. */
	const bool inside = toolkit->kind == GM_TOOLKIT_STANDALONE && toolkit->library_folder;
	const char *home = inside ? toolkit->real_path : gm_path(pool, "/usr/local", stem);

	*delivery = (struct gm_delivery){ 0 };
	deliver_to(root, archive, &archive->libraries,
		   inside ? toolkit->library_folder : gm_path(pool, home, "lib"),
		   gm_format(pool, "lib%s", stem), &delivery->files);
	deliver_to(root, archive, &archive->headers, gm_path(pool, home, "include"), stem,
		   &delivery->files);
	return compare(root, facts, &(struct gm_strings){ 0 }, delivery, err);
}
