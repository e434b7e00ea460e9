/*
 * The fast build. The driver's own makefiles still do the work, but the copy of the source gets a
 * folder gpumod/, and its Kbuild file a last line that includes gpumod/fast.mk. That folder holds
 * the files of fast/, which are embedded in the program, and those that are written here for this
 * source:
 *
 *   preamble.h     the lines with which each probe of conftest.sh begins
 *   NAME.prelude   the headers with which a group of objects begins
 *   plan.mk        which objects share which of those, as one precompiled header
 */
#include "gpumod/kmod/kernel_config.h"
#include "gpumod/sys/fs/write.h"
#include "internal.h"

/* Precompiling a header takes as long as parsing it three times. */
#define FEWEST_SHARERS 4
/* Such a file is the last to finish on many cores, and must not wait for a precompiled header. */
#define LARGE_SOURCE (256 * GM_KIB)
/* How the Kbuild file makes the objects wait for conftest.sh. */
#define WAIT_FOR_PROBES "| $(NV_CONFTEST_HEADERS)"

GM_EMBED(fast_mk, "src/kbuild/fast/fast.mk");
GM_EMBED(probes_mk, "src/kbuild/fast/probes.mk");
GM_EMBED(objects_mk, "src/kbuild/fast/objects.mk");
GM_EMBED(prepare_probes_sh, "src/kbuild/fast/prepare-probes.sh");
GM_EMBED(probe_cc_sh, "src/kbuild/fast/probe-cc.sh");
GM_EMBED(reach_awk, "src/kbuild/fast/reach.awk");
GM_EMBED(choose_base_awk, "src/kbuild/fast/choose-base.awk");

struct file {
	const char *name, *text;
};
GM_VECTOR(files, struct file);

/* The objects of one module that have the same prelude. */
struct group {
	const char *prelude;
	struct gm_strings objects;
};
GM_VECTOR(groups, struct group);

static const char *read_in(const struct gm_root *root, const struct gm_workspace *workspace,
			   const char *name)
{
	return gm_read_text(root, gm_path(root->pool, workspace->modules, name));
}

/* The lines that conftest.sh puts before each probe, from its string in double quotes. */
static const char *probe_preamble(const struct gm_root *root, const struct gm_workspace *workspace)
{
	const char *const start = "\nCONFTEST_PREAMBLE=\"";
	const char *at = strstr(gm_or(read_in(root, workspace, "conftest.sh"), ""), start);
	struct gm_buffer preamble = { 0 };

	if (!at)
		return NULL;
	for (at += strlen(start); *at != '"'; at++) {
		if (*at == '\0' || *at == '$' || *at == '`')
			return NULL;
		if (*at == '\\' && at[1] == '\n')
			at++;
		else
			gm_append_bytes(root->pool, &preamble,
					gm_starts_with(at, "\\\"") ? ++at : at, 1);
	}
	return gm_format(root->pool, "%s\n", gm_buffer_text(&preamble));
}

static bool has_gcc_plugin(struct gm_pool *pool, const char *kernel_config)
{
	const struct gm_strings lines = gm_split(pool, kernel_config, "\n");

	gm_each(line, &lines)
		if (gm_starts_with(*line, "CONFIG_GCC_PLUGIN_") && gm_ends_with(*line, "=y"))
			return true;
	return false;
}

const char *gm_shortcuts_obstacle(const struct gm_root *root, const char *kernel_config,
				  const struct gm_workspace *workspace)
{
	gm_auto(gm_pool_drop) struct gm_pool *pool = gm_pool_new();
	const struct gm_root scratch = gm_root_in(root, pool);
	const char *kbuild = read_in(&scratch, workspace, "Kbuild");

	if (!kernel_config)
		return "the kernel's configuration cannot be read";
	if (gm_equal(gm_kernel_option(pool, kernel_config, "CC_IS_CLANG"), "y"))
		return "the kernel is built with clang";
	if (has_gcc_plugin(pool, kernel_config))
		return "the kernel uses gcc plugins, whose state is lost in a precompiled header";
	if (!gm_contains(kbuild, "$(NV_CONFTEST_CMD) compile_tests '$(NV_CONFTEST_CFLAGS)'") ||
	    !gm_contains(kbuild, WAIT_FOR_PROBES) || !probe_preamble(&scratch, workspace))
		return "the driver probes the kernel in an unknown way";
	return NULL;
}

static struct group *group_with(struct gm_pool *pool, struct groups *groups, const char *prelude)
{
	gm_each(group, groups)
		if (gm_equal(group->prelude, prelude))
			return group;
	gm_push(pool, groups, { .prelude = prelude });
	return gm_last(groups);
}

static struct groups group_by_prelude(const struct gm_root *root, const char *folder,
				      const struct gm_strings *sources)
{
	struct groups groups = { 0 };

	gm_each(source, sources) {
		const char *prelude = gm_source_prelude(root, folder, *source);
		struct gm_stat status;

		if (prelude && gm_stat(root, gm_path(root->pool, folder, *source), &status) == 0 &&
		    status.size < LARGE_SOURCE)
			gm_push(root->pool, &group_with(root->pool, &groups, prelude)->objects,
				gm_format(root->pool, "%.*s.o", (int)strlen(*source) - 2, *source));
	}
	return groups;
}

static void plan_shared_headers(const struct gm_root *root, const char *folder,
				const struct gm_inventory *inventory, struct files *files,
				struct gm_buffer *plan)
{
	struct gm_pool *pool = root->pool;

	for (enum gm_module_kind kind = 0; kind < GM_MODULE_KINDS; kind++) {
		const struct groups groups =
			group_by_prelude(root, folder, &inventory->sources[kind]);

		gm_each(group, &groups) {
			const char *name = gm_format(pool, "%s-%td", gm_module_file_stem(kind),
						     group - groups.at);

			if (group->objects.count < FEWEST_SHARERS)
				continue;
			gm_push(pool, files,
				{ gm_format(pool, "%s.prelude", name), group->prelude });
			gm_append(pool, plan, "$(eval $(call gpumod_share_header,%s,%s))\n", name,
				  gm_join(pool, &group->objects, " "));
		}
	}
}

static int hook_into_kbuild(const struct gm_root *root, const struct gm_workspace *workspace,
			    struct gm_error *err)
{
	const char *text = gm_or(read_in(root, workspace, "Kbuild"), "");
	struct gm_buffer hooked = { 0 };

	for (const char *wait; (wait = strstr(text, WAIT_FOR_PROBES));
	     text = wait + strlen(WAIT_FOR_PROBES))
		gm_append(root->pool, &hooked, "%.*s| gpumod-conftest", (int)(wait - text), text);
	gm_append(root->pool, &hooked, "%s\ninclude $(src)/gpumod/fast.mk\n", text);
	return gm_write_text(root, gm_path(root->pool, workspace->modules, "Kbuild"), hooked.data,
			     err);
}

int gm_shortcuts_add(const struct gm_root *root, const struct gm_source *source,
		     const struct gm_workspace *workspace, const struct gm_inventory *inventory,
		     struct gm_error *err)
{
	struct gm_pool *pool = root->pool;
	const struct file fixed[] = {
		{ "fast.mk", fast_mk },
		{ "probes.mk", probes_mk },
		{ "objects.mk", objects_mk },
		{ "prepare-probes.sh", prepare_probes_sh },
		{ "probe-cc.sh", probe_cc_sh },
		{ "reach.awk", reach_awk },
		{ "choose-base.awk", choose_base_awk },
		{ "preamble.h", probe_preamble(root, workspace) },
	};
	const char *folder = gm_path(pool, workspace->modules, "gpumod");
	struct files files = { 0 };
	struct gm_buffer plan = { 0 };

	for (size_t i = 0; i < GM_COUNT(fixed); i++)
		gm_push(pool, &files, fixed[i]);
	gm_append(pool, &plan, "$(eval $(call gpumod_name_folder,%s,/var/lib/dkms/%s/%s/build))\n",
		  workspace->top, gm_or(source->dkms_name, "nvidia"), source->driver.version);
	plan_shared_headers(root, workspace->modules, inventory, &files, &plan);
	gm_push(pool, &files, { "plan.mk", gm_buffer_text(&plan) });

	GM_TRY(gm_make_folders(root, folder, err));
	gm_each(file, &files)
		GM_TRY(gm_write_text(root, gm_path(pool, folder, file->name), file->text, err));
	return hook_into_kbuild(root, workspace, err);
}
