/* The checksums that makeself and nvidia-installer use. They find damage, not forgery. */
#pragma once

#include "gpumod/runfile.h"
#include "gpumod/sys/root.h"

/* Fails unless each sum that is stated holds. The error does not name the file. */
int gm_verify_makeself(struct gm_pool *pool, int fd, const struct gm_makeself *makeself,
		       struct gm_error *err);
/* Whether this is a regular file with the CRC that nvidia-installer logged. */
bool gm_has_installer_crc(const struct gm_root *root, const char *path, uint32_t crc);
