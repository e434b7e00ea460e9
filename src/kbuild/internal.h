/* The parts of the module builder. */
#pragma once

#include "gpumod/kbuild/kbuild.h"
#include "gpumod/model/first_error.h"
#include "gpumod/sys/fs/walk.h"

/* jobs.c: how many compilers this process's CPUs, memory and cgroups have room for. */
unsigned gm_job_count(const struct gm_root *host);

/* workspace.c: a patched copy of the source in the job's folder. */
struct gm_workspace {
	const char *top;     /* where make runs */
	const char *modules; /* holds Kbuild, conftest.sh and a folder for each module */
};

int gm_workspace_make(const struct gm_root *root, const struct gm_kbuild_job *job,
		      struct gm_workspace *workspace, struct gm_error *err);

/* gm_source_digest() of some of the files that gm_walk() found in `folder`. */
int gm_digest_of_files(const struct gm_root *root, const char *folder,
		       const struct gm_walked_files *files, const char **hex, struct gm_error *err);

/* cores.c: nv-kernel.o and nv-modeset-kernel.o, where the source has them to compile. */
struct gm_cores {
	struct gm_core_recipe recipe; /* without a source if they are not to be cached */
	gm_module_set placed;	      /* from the cache, and not to be made */
};

/* For a workspace in which nothing has been built yet. */
int gm_cores_describe(const struct gm_root *root, const struct gm_kbuild_job *job,
		      const char *kernel_config, struct gm_cores *cores, struct gm_error *err);
int gm_cores_place(const struct gm_root *root, const struct gm_kbuild_job *job,
		   struct gm_cores *cores, struct gm_error *err);
/* Hands the cache those that make has finished. */
void gm_cores_keep(const struct gm_root *root, const struct gm_kbuild_job *job,
		   const struct gm_cores *cores);

/* inventory.c: the work that the modules' Kbuild files name. */
struct gm_inventory {
	gm_module_set modules;
	struct gm_strings sources[GM_MODULE_KINDS]; /* nvidia/nv.c */
	struct gm_strings probes;		    /* conftest.sh's compile tests */
};

struct gm_inventory gm_inventory_read(const struct gm_root *root, const char *folder,
				      gm_module_set wanted);
/* In the units of a progress bar: all of the work, and what one line of make's output starts. */
unsigned gm_inventory_work(const struct gm_inventory *inventory);
unsigned gm_inventory_work_of_line(const struct gm_inventory *inventory, const char *line);

/* prelude.c: the kernel headers that a source file includes up to nv-linux.h, as lines of C. */
/* NULL unless it is certain. `source` is such as nvidia/nv.c, in `folder`. */
const char *gm_source_prelude(const struct gm_root *root, const char *folder, const char *source);

/* shortcuts.c: the fast build, whose makefiles and scripts are in fast/. */
/* Why the shortcuts do not hold for this kernel or this driver, or NULL. */
const char *gm_shortcuts_obstacle(const struct gm_root *root, const char *kernel_config,
				  const struct gm_workspace *workspace);
int gm_shortcuts_add(const struct gm_root *root, const struct gm_source *source,
		     const struct gm_workspace *workspace, const struct gm_inventory *inventory,
		     struct gm_error *err);

/* make.c: one run of `make modules`. */
#define KERNELS_FOLDER "kernel-open"

/* The name by which the top Makefile knows a core, or NULL. */
const char *gm_core_target(struct gm_pool *pool, enum gm_module_kind kind);
const char *gm_linker(struct gm_pool *pool, const char *kernel_config);
/* Its arguments that name programs, which are all that reach the cores. */
struct gm_strings gm_tool_variables(struct gm_pool *pool, const struct gm_kbuild_job *job,
				    const char *kernel_config);
int gm_make_run(const struct gm_root *root, const struct gm_kbuild_job *job,
		const char *kernel_config, const struct gm_inventory *inventory,
		gm_module_set placed_cores, struct gm_error *err);

/* Not -ECHILD: the plain build would fail too, and the kernel is not to blame. */
static inline int gm_fail_without_program(struct gm_pool *pool, const char *program,
					  struct gm_error *err)
{
	return gm_fail(err, -ENOENT, gm_format(pool, "install the package that has %s", program),
		       "the driver's build needs %s, which is not installed", program);
}
