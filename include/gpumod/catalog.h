/* What the package manager has to offer. */
#pragma once

#include "gpumod/driver.h"

struct gm_package {
	const char *name;
	const char *version; /* the package manager's own; NULL for whichever it prefers */
};
GM_VECTOR(gm_packages, struct gm_package);

/* A driver whose source and compute libraries can all be had, in one version. */
struct gm_offer {
	struct gm_driver driver;
	bool installed;
	const char *dkms_name;
	struct gm_packages source;	   /* to unpack without installing */
	struct gm_packages module;	   /* to install: the source, as DKMS has it */
	struct gm_packages user_space;	   /* firmware, compute libraries, nvidia-smi; no desktop */
	struct gm_packages fabric_manager; /* of exactly this version; empty if there is none */
	struct gm_packages prebuilt;	   /* signed modules for the running kernel, if any */
};
GM_VECTOR(gm_offers, struct gm_offer);

struct gm_toolkit_offer {
	const char *version; /* 12.4 */
	struct gm_package package;
	/* The distribution's nvcc gives C++ to plain gcc, and its package does not bring g++. */
	bool needs_cxx;
};
GM_VECTOR(gm_toolkit_offers, struct gm_toolkit_offer);

enum gm_catalog_state {
	GM_CATALOG_UNASKED,
	GM_CATALOG_NO_MANAGER, /* none that gpumod can drive */
	GM_CATALOG_NO_LISTS,   /* they must be downloaded first */
	GM_CATALOG_READ,
};

struct gm_catalog {
	enum gm_catalog_state state;
	bool untested;			/* no test has booted this family */
	const char *missing_repository; /* says which line to add to which file, or NULL */
	struct gm_offers offers;
	struct gm_strings available; /* names, among those that gm_*_packages() can give */
};
