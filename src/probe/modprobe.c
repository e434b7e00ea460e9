#include "gpumod/probe.h"

void gm_probe_modprobe(const struct gm_root *root, const struct gm_probe_scope *scope,
		       struct gm_facts *facts)
{
	(void)root;
	(void)scope;
	(void)facts;
}
