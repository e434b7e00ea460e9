/* Making an initramfs with the distribution's generator, and not trusting the result. */
#pragma once

#include "gpumod/facts.h"
#include "gpumod/sys/root.h"

/* Writes an image for `kernel` to `staged`. The one in place is not touched. */
int gm_initramfs_generate(const struct gm_root *root, const struct gm_facts *facts,
			  const struct gm_kernel *kernel, const char *staged, struct gm_error *err);

/*
 * Reads `staged` back, and refuses it unless it is whole, can mount the root file system and has
 * all that the image in place needs for that. With `must_stop_nouveau`, it must do that too.
 */
int gm_initramfs_verify(const struct gm_root *root, const struct gm_facts *facts,
			const struct gm_kernel *kernel, const char *staged, bool must_stop_nouveau,
			struct gm_error *err);

/* Records what the images in place hold, so that `status` need not read them. Best effort. */
void gm_initramfs_record(const struct gm_root *root, const struct gm_facts *facts);
