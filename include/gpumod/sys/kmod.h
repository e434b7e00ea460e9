/* Module files and the running kernel's modules, through libkmod. */
#pragma once

#include "gpumod/sys/root.h"

struct gm_modinfo {
	const char *name, *version, *vermagic, *license;
	struct gm_strings depends, firmware;
	bool is_signed;
	const char *signer, *sig_key;
};

/* Of a plain or compressed module. */
int gm_modinfo(const struct gm_root *root, const char *path, struct gm_modinfo *info,
	       struct gm_error *err);
