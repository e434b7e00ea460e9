/* The files that a user downloaded and named on the command line, checked and unpacked. */
#pragma once

#include "gpumod/cuda.h"
#include "gpumod/placement.h"

struct gm_runfile {
	const char *name; /* as it was given */
	const struct gm_root *root;
	const char *folder;
	const char *manifest; /* its text */
};

struct gm_archive {
	const char *name;
	enum gm_cuda_product product;
	struct gm_cuda_library library;
	struct gm_placements libraries, headers; /* each path is relative to where they go */
};
GM_VECTOR(gm_archives, struct gm_archive);

/* Both only read `path`, and fail with GM_EXIT_USAGE. */
int gm_open_runfile(const struct gm_root *root, const char *path, struct gm_runfile *runfile,
		    struct gm_error *err);
int gm_open_archive(const struct gm_root *root, const char *path, struct gm_archive *archive,
		    struct gm_error *err);
/* Turns the cause in `err` into their refusal. */
int gm_refuse_download(const char *kind, const char *name, int code, struct gm_error *err);

/* Where a runfile's files go on this machine. */
int gm_runfile_layout(const struct gm_root *root, const struct gm_facts *facts,
		      const struct gm_runfile *runfile, const char *version, bool graphics,
		      struct gm_placements *placements, struct gm_error *err);
