#include "gpumod/probe.h"

static gm_prober *const probers[] = {
	gm_probe_history, gm_probe_modprobe,	gm_probe_system,    gm_probe_next_boot,
	gm_probe_driver,  gm_probe_secure_boot, gm_probe_initramfs, gm_probe_stack,
};

int gm_probe(const struct gm_root *root, const struct gm_probe_scope *scope, struct gm_facts *facts,
	     struct gm_error *err)
{
	*facts = (struct gm_facts){ 0 };
	GM_TRY(gm_read_settings(root, &facts->settings, err));
	if (scope->running_only) {
		gm_probe_history(root, scope, facts);
		gm_probe_system(root, scope, facts);
		gm_probe_nodes_of_driver(root, scope, facts);
		return 0;
	}
	for (size_t i = 0; i < GM_COUNT(probers); i++)
		probers[i](root, scope, facts);
	return 0;
}
