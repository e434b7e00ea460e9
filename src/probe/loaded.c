/* The modules in the running kernel. */
#include "driver.h"

/* A sandbox may have only one of /proc/modules and /sys/module. */
static bool is_loaded(const struct gm_root *root, const char *list, const char *name)
{
	if (list)
		return gm_field(root->pool, list, gm_format(root->pool, "%s ", name)) != NULL;
	return gm_is_folder(root, gm_path(root->pool, "/sys/module", name));
}

static struct gm_driver read_driver(const struct gm_root *root)
{
	const char *banner = gm_read_value(root, GM_PROC_NVIDIA "/version");
	struct gm_driver driver = { .version = gm_driver_version_in(root->pool, banner) };

	if (driver.version)
		driver.flavour = gm_contains(banner, "Open Kernel Module") ? GM_FLAVOUR_OPEN
									   : GM_FLAVOUR_PROPRIETARY;
	else
		driver.version = gm_driver_version_in(
			root->pool, gm_read_value(root, "/sys/module/nvidia/version"));
	return driver;
}

void gm_probe_loaded(const struct gm_root *root, struct gm_loaded *loaded)
{
	const char *list = gm_read_text(root, "/proc/modules");

	loaded->driver = read_driver(root);
	/* A list that lacks a driver which evidently runs is not to be believed. */
	if (loaded->driver.version && list && !is_loaded(root, list, "nvidia"))
		list = NULL;
	for (enum gm_module_kind kind = 0; kind < GM_MODULE_KINDS; kind++)
		if (is_loaded(root, list, gm_module_name(kind)))
			loaded->modules |= GM_BIT(kind);
	loaded->nouveau = is_loaded(root, list, "nouveau");
	loaded->nova = is_loaded(root, list, "nova_core");

	const bool listed = loaded->modules & GM_BIT(GM_MODULE_NVIDIA);
	loaded->known = (list || gm_is_folder(root, "/sys/module")) &&
			listed == (loaded->driver.version != NULL);
}
