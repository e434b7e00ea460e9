/* modprobe.d and the kernel command line, read as kmod reads them. */
#pragma once

#include "gpumod/base.h"

enum gm_directive {
	GM_DIRECTIVE_ALIAS,
	GM_DIRECTIVE_BLACKLIST,
	GM_DIRECTIVE_OPTIONS,
	GM_DIRECTIVE_INSTALL,
	GM_DIRECTIVE_REMOVE,
	GM_DIRECTIVE_SOFTDEP,
};

struct gm_rule {
	enum gm_directive directive;
	const char *module; /* with _ for - */
	const char *value;
	const char *file; /* NULL on a command line */
	unsigned line, last_line;
};
GM_VECTOR(gm_rules, struct gm_rule);

struct gm_cmdline {
	const char *text;      /* NULL if unknown */
	struct gm_rules rules; /* modprobe.blacklist=, and MODULE.OPTION= */
	struct gm_strings kernel_blacklist, dracut_blacklist;
};

struct gm_modprobe {
	bool known;
	struct gm_rules rules;
};

/* Adds the rules of one file. */
void gm_modprobe_parse(struct gm_pool *pool, const char *file, struct gm_bytes content,
		       struct gm_rules *rules);
struct gm_cmdline gm_cmdline_parse(struct gm_pool *pool, const char *text);

/* Whether udev is kept from giving a GPU to `module`: nouveau or nova_core. */
bool gm_rules_stop(const struct gm_rules *rules, const char *module);
bool gm_cmdline_stops(const struct gm_cmdline *cmdline, const char *module);
/* The rules that keep the NVIDIA driver from loading even by name. */
struct gm_rules gm_rules_blocking_nvidia(struct gm_pool *pool, const struct gm_rules *rules);
/* The name that an alias or an install line gives `module`'s file, as Debian's do, or NULL. */
const char *gm_rules_real_name(struct gm_pool *pool, const struct gm_rules *rules,
			       const char *module);
/* The options for `module`, in the order that modprobe gives them. "" if there are none. */
const char *gm_module_options(struct gm_pool *pool, const struct gm_rules *rules,
			      const struct gm_cmdline *cmdline, const char *module);
