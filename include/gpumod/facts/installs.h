/* How the driver came to be on this machine. */
#pragma once

#include "gpumod/driver.h"

struct gm_installs {
	struct gm_sources sources;	     /* in /usr/src, and those that gpumod keeps */
	const char *runfile_version;	     /* of an install by nvidia-installer */
	struct gm_strings stale_dkms;	     /* /var/lib/dkms/NAME/VERSION whose source dangles */
	struct gm_strings firmware_versions; /* those with GSP firmware in place */
	enum gm_tri headers_tracked;
};
