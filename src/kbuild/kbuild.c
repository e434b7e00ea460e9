#include "gpumod/sys/spawn.h"
#include "gpumod/sys/write.h"
#include "internal.h"

/* As DKMS does: the symbols stay, and the debug information goes. */
static int strip_modules(const struct gm_root *root, const struct gm_kbuild_job *job,
			 const char *folder, gm_module_set modules, struct gm_kbuild_result *result,
			 struct gm_error *err)
{
	struct gm_pool *pool = root->pool;
	struct gm_kbuild_result stripped = { 0 };
	struct gm_strings argv = { 0 };

	gm_strings_add_list(pool, &argv, GM_LIST("strip", "--strip-debug"));
	for (enum gm_module_kind kind = 0; kind < GM_MODULE_KINDS; kind++) {
		const char *file = gm_format(pool, "%s/%s.ko", folder, gm_module_file_stem(kind));

		if (!(modules & GM_BIT(kind)))
			continue;
		if (!gm_is_file(root, file))
			return gm_fail(err, -ECHILD, gm_format(pool, "read %s", job->log),
				       "make succeeded, but did not build %s", gm_base_name(file));
		stripped.files[kind] = file;
		gm_push(pool, &argv, file);
	}

	const struct gm_program strip = { .argv = gm_strings_list(pool, &argv), .harmless = true };
	GM_TRY(gm_run(root, &strip, NULL, err));
	*result = stripped;
	return 0;
}

static int build(const struct gm_root *root, const struct gm_kbuild_job *job, const char *config,
		 struct gm_kbuild_result *result, struct gm_error *err)
{
	struct gm_workspace workspace = { 0 };

	GM_TRY(gm_workspace_make(root, job, &workspace, err));

	const struct gm_inventory inventory =
		gm_inventory_read(root, workspace.modules, job->modules);
	if (!(inventory.modules & GM_BIT(GM_MODULE_NVIDIA)))
		return gm_fail_input(err, -EINVAL, NULL,
				     "%s is incomplete: it lacks nvidia/nvidia.Kbuild",
				     job->source->path);
	GM_TRY(gm_make_run(root, job, config, &inventory, err));
	return strip_modules(root, job, workspace.modules, inventory.modules, result, err);
}

int gm_kbuild(const struct gm_root *root, const struct gm_kbuild_job *job,
	      struct gm_kbuild_result *result, struct gm_error *err)
{
	const char *config = gm_read_text(root, gm_path(root->pool, job->headers, ".config"));
	gm_auto(gm_close) int log = gm_create(root, job->log, 0644, err);

	GM_TRY(log);
	return build(root, job, config, result, err);
}
