/* What setup needs to know of runfiles, leftovers, the display manager and CUDA's paths. */
#pragma once

#include "gpumod/catalog.h"
#include "gpumod/paths.h"
#include "gpumod/placement.h"

#define GM_RUNFILE_LIST GM_STATE_DIR "/runfile.list"
#define GM_LOADER_CONF "/etc/ld.so.conf"
#define GM_LOADER_FILE "/etc/ld.so.conf.d/gpumod-cuda.conf"
#define GM_PROFILE_FILE "/etc/profile.d/gpumod-cuda.sh"
#define GM_SERVICES_FILE "/etc/systemd/system.conf.d/gpumod-cuda.conf"
#define GM_SUDOERS_FILE "/etc/sudoers.d/gpumod-cuda"
#define GM_SUDO_ENV_FILE "/etc/gpumod/cuda.env"
#define GM_DEFAULT_TARGET "/etc/systemd/system/default.target"

/* A runfile's or an archive's files, compared with the machine's. */
struct gm_delivery {
	struct gm_file_changes files;
	bool in_place;
	struct gm_strings owners; /* the packages whose files it would replace */
};
GM_VECTOR(gm_deliveries, struct gm_delivery);

/* Slow to read, so only when a plan asks. */
struct gm_leftovers {
	bool read;
	struct gm_strings packages; /* of other drivers than the chosen one */
	struct gm_file_changes
		installer;	       /* undoes nvidia-installer's work; with --purge-conflicts */
	struct gm_strings own_runfile; /* the files of a runfile that gpumod installed */
	struct gm_delivery runfile;    /* the one that --driver names */
};

struct gm_stack_supplies {
	struct gm_leftovers leftovers;
	bool toolkits_read;
	struct gm_toolkit_offers toolkits;
	struct gm_deliveries archives; /* one for each of the goal's, once a plan has asked */

	struct gm_placements written; /* those of the files above that exist, with their text */
	bool has_systemd;
	bool sudo_takes_env_file; /* it knows that setting, and nobody else has used it */
	bool ldconfig_overdue;	  /* an interrupted run has changed libraries */

	const char *display_manager;   /* its unit, if it is running */
	const char *multi_user_target; /* its file, unless it is the default already */

	/* Left by an undo, for when the driver is back. */
	struct gm_strings units_to_start;
	bool reload_systemd;
};
