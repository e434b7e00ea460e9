#include "cli.h"
#include "gpumod/check.h"
#include "gpumod/probe.h"
#include "gpumod/report.h"

static int run(const struct gm_invocation *call, struct gm_error *err)
{
	const struct gm_probe_scope scope = { .deep = gm_given(call, GM_OPTION_DEEP),
					      .python = gm_value(call, GM_OPTION_PYTHON) };
	struct gm_pool *pool = call->root.pool;
	struct gm_facts facts;

	GM_TRY(gm_probe(&call->root, &scope, &facts, err));

	const struct gm_verdict verdict = gm_check(pool, &facts);
	gm_auto(gm_json_drop) struct gm_json *json = gm_json_object();
	gm_each(finding, &verdict.findings)
		gm_json_set(json, gm_finding_name(finding->id), gm_json_text(finding->summary));
	gm_print(gm_json_print(pool, json));
	return verdict.healthy ? GM_EXIT_OK : GM_EXIT_FAILED;
}

const struct gm_command gm_command_status = {
	.name = "status",
	.options = GM_BIT(GM_OPTION_ROOT) | GM_BIT(GM_OPTION_JSON) | GM_BIT(GM_OPTION_PROMETHEUS) |
		   GM_BIT(GM_OPTION_DEEP) | GM_BIT(GM_OPTION_FROM) | GM_BIT(GM_OPTION_PYTHON),
	.summary = "Name what is wrong, now and at the next boot",
	.examples = "gpumod status\ngpumod status --json --root /mnt",
	.run = run,
};
