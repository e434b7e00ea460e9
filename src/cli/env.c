#include "cli.h"
#include "gpumod/cuda_env.h"
#include "gpumod/probe.h"
#include "gpumod/progress.h"
#include "gpumod/python_env.h"

static int run(const struct gm_invocation *call, struct gm_error *err)
{
	const char *format_name = gm_or(gm_value(call, GM_OPTION_FORMAT), "sh");
	const enum gm_env_format format = gm_env_format_named(format_name);
	struct gm_pool *pool = call->root.pool;
	struct gm_variables variables = { 0 };
	struct gm_probe_scope scope = { 0 };
	struct gm_facts facts;

	if (format == GM_ENV_FORMATS)
		return gm_fail_input(err, -EINVAL, "use sh, fish, systemd or tensorflow",
				     "unknown format '%s'", format_name);
	GM_TRY(gm_python_environment(&call->root, gm_value(call, GM_OPTION_PYTHON), &scope.python,
				     err));
	GM_TRY(gm_probe(&call->root, &scope, &facts, err));
	GM_TRY(gm_env_variables(pool, &facts, format, &variables, err));
	gm_print(gm_env_text(pool, &variables, format));
	return GM_EXIT_OK;
}

const struct gm_command gm_command_env = {
	.name = "env",
	.options = GM_BIT(GM_OPTION_ROOT) | GM_BIT(GM_OPTION_PYTHON) | GM_BIT(GM_OPTION_FORMAT),
	.summary = "Print the CUDA variables for a shell or a service",
	.examples = "eval \"$(gpumod env)\"\n"
		    "gpumod env --format fish | source\n"
		    "gpumod env --format systemd > cuda.env\n"
		    "eval \"$(gpumod env --format tensorflow)\" && ./configure",
	.run = run,
};
