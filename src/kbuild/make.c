/*
 * One run of the driver's `make modules`, in a clean environment. Its output goes to the log, moves
 * the progress bar, and is searched for the first real error.
 */
#include "gpumod/kmod/kernel_config.h"
#include "gpumod/sys/exec/spawn.h"
#include "internal.h"

struct watch {
	const struct gm_kbuild_job *job;
	const struct gm_inventory *inventory;
	unsigned done, total;
	struct gm_first_error first_error;
};

/* Debian keeps what all flavours of a kernel share in a second folder, which its Makefile names. */
static const char *kernel_source(const struct gm_root *root, const char *headers)
{
	const char *link = gm_path(root->pool, headers, "source");
	const char *included =
		gm_after(gm_read_value(root, gm_path(root->pool, headers, "Makefile")), "include ");

	if (gm_is_folder(root, link))
		return link;
	return gm_starts_with(included, "/") ? gm_dir_name(root->pool, included) : headers;
}

static void add_kernel(const struct gm_root *root, const struct gm_kbuild_job *job,
		       struct gm_strings *argv)
{
	struct gm_pool *pool = root->pool;
	const char *usual =
		gm_real_path(root, gm_format(pool, "/lib/modules/%s/build", job->release));

	gm_push(pool, argv, gm_format(pool, "KERNEL_UNAME=%s", job->release));
	if (usual && gm_equal(usual, gm_real_path(root, job->headers)))
		return;
	gm_push(pool, argv, gm_format(pool, "SYSSRC=%s", kernel_source(root, job->headers)));
	gm_push(pool, argv, gm_format(pool, "SYSOUT=%s", job->headers));
}

static const char *exclusions(struct gm_pool *pool, gm_module_set wanted)
{
	struct gm_strings stems = { 0 };

	for (enum gm_module_kind kind = 0; kind < GM_MODULE_KINDS; kind++)
		if (!(wanted & GM_BIT(kind)))
			gm_push(pool, &stems, gm_module_file_stem(kind));
	return gm_format(pool, "NV_EXCLUDE_KERNEL_MODULES=%s", gm_join(pool, &stems, " "));
}

const char *gm_core_name(enum gm_module_kind kind)
{
	static const char *const names[GM_MODULE_KINDS] = {
		[GM_MODULE_NVIDIA] = "nv-kernel.o",
		[GM_MODULE_MODESET] = "nv-modeset-kernel.o",
	};

	return names[kind];
}

const char *gm_core_target(struct gm_pool *pool, enum gm_module_kind kind)
{
	return gm_core_name(kind) ? gm_format(pool, KERNELS_FOLDER "/%s/%s_binary",
					      gm_module_file_stem(kind), gm_core_name(kind))
				  : NULL;
}

const char *gm_linker(struct gm_pool *pool, const char *kernel_config)
{
	return gm_equal(gm_kernel_option(pool, kernel_config, "LD_IS_LLD"), "y") ? "ld.lld" : "ld";
}

struct gm_strings gm_tool_variables(struct gm_pool *pool, const struct gm_kbuild_job *job,
				    const char *kernel_config)
{
	const char *linker = gm_linker(pool, kernel_config);
	struct gm_strings variables = { 0 };

	if (job->compiler)
		gm_push(pool, &variables, gm_format(pool, "CC=%s", job->compiler));
	if (!gm_equal(linker, "ld"))
		gm_push(pool, &variables, gm_format(pool, "LD=%s", linker));
	return variables;
}

static const char *const *make_arguments(const struct gm_root *root,
					 const struct gm_kbuild_job *job, const char *kernel_config,
					 gm_module_set placed_cores)
{
	struct gm_pool *pool = root->pool;
	const struct gm_root host = gm_live_root(pool);
	const unsigned jobs = job->jobs ? job->jobs : gm_job_count(&host);
	const struct gm_strings tools = gm_tool_variables(pool, job, kernel_config);
	struct gm_strings argv = { 0 };

	gm_strings_add_list(pool, &argv,
			    GM_LIST("make", gm_format(pool, "-j%u", jobs), "modules",
				    exclusions(pool, job->modules)));
	/* make would build the core of an excluded module too, and modeset's takes g++ and xz. */
	for (enum gm_module_kind kind = 0; kind < GM_MODULE_KINDS; kind++)
		if (gm_core_name(kind) && ((placed_cores | ~job->modules) & GM_BIT(kind)))
			gm_push(pool, &argv,
				gm_format(pool, "--assume-old=%s", gm_core_target(pool, kind)));
	/* gpumod has judged the compiler. Branch 470 would refuse even another minor version. */
	gm_push(pool, &argv, "IGNORE_CC_MISMATCH=1");
	add_kernel(root, job, &argv);
	gm_each(variable, &tools)
		gm_push(pool, &argv, *variable);
	return gm_strings_list(pool, &argv);
}

static void watch_line(void *context, const char *line)
{
	struct watch *watch = context;
	const unsigned work = gm_inventory_work_of_line(watch->inventory, line);

	gm_first_error_feed(&watch->first_error, line);
	/* The total is an estimate, and only the end of the build may reach it. */
	if (work == 0 || watch->done + work >= watch->total)
		return;
	watch->done += work;
	if (watch->job->on_progress)
		watch->job->on_progress(watch->done, watch->total);
}

int gm_make_run(const struct gm_root *root, const struct gm_kbuild_job *job,
		const char *kernel_config, const struct gm_inventory *inventory,
		gm_module_set placed_cores, struct gm_error *err)
{
	struct gm_pool *pool = root->pool;
	struct watch watch = { job, inventory, .total = gm_inventory_work(inventory) };
	const struct gm_program make = {
		.argv = make_arguments(root, job, kernel_config, placed_cores),
		.folder = job->folder,
		.log = job->log,
		.on_line = watch_line,
		.context = &watch,
		.interruptible = true,
	};
	struct gm_output output = { 0 };

	GM_TRY(gm_spawn(root, &make, &output, err));
	if (output.status == 0) {
		if (job->on_progress)
			job->on_progress(watch.total, watch.total);
		return 0;
	}

	const char *missing = gm_missing_program(pool, &watch.first_error);
	if (missing)
		return gm_fail_without_program(pool, missing, err);

	const char *fix = gm_format(pool, "read the whole log in %s", job->log);
	const char *line = watch.first_error.line;
	if (watch.first_error.clue == GM_CLUE_NONE)
		return gm_fail(err, -ECHILD, fix, "make ended with status %d", output.status);
	/* The job's folder will be gone by the time that anyone reads this. */
	return gm_fail(err, -ECHILD, fix, "%s",
		       gm_or(gm_after(gm_after(line, job->folder), "/"), line));
}
