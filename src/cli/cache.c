#include "cache.h"

#include "gpumod/progress.h"

#define FOR_ALL (GM_BIT(GM_OPTION_ROOT) | GM_BIT(GM_OPTION_JSON))
#define FOR_CHANGES (FOR_ALL | GM_BIT(GM_OPTION_DRY_RUN))
#define FOR_EXPORT (FOR_CHANGES | GM_BIT(GM_OPTION_KEY) | GM_BIT(GM_OPTION_KERNEL))
#define FOR_IMPORT (FOR_CHANGES | GM_BIT(GM_OPTION_SHA256))
#define SEE_HELP "see gpumod cache --help"

static const struct action {
	const char *name;
	bool takes_file;
	unsigned options;
	gm_cache_change *change; /* NULL for list */
} actions[] = {
	{ "list", false, FOR_ALL, NULL },
	{ "export", true, FOR_EXPORT, gm_cache_export },
	{ "import", true, FOR_IMPORT, gm_cache_import },
	{ "prune", false, FOR_CHANGES, gm_cache_prune },
};

static int check_usage(const struct action *action, const struct gm_invocation *call,
		       struct gm_error *err)
{
	if (call->operands.count != 1 + (size_t)action->takes_file)
		return gm_fail_input(err, -EINVAL, SEE_HELP, "cache %s %s", action->name,
				     action->takes_file ? "needs FILE" : "takes no argument");
	for (enum gm_option option = 0; option < GM_OPTIONS; option++)
		if (gm_given(call, option) && !(action->options & GM_BIT(option)))
			return gm_fail_input(err, -EINVAL, SEE_HELP, "cache %s has no option --%s",
					     action->name, gm_option_table[option].name);
	return 0;
}

static void print_json(struct gm_pool *pool, const struct gm_cache_outcome *outcome, bool dry_run)
{
	gm_auto(gm_json_drop) struct gm_json *json = gm_json_object();

	gm_json_set(json, "schema", gm_json_number(1));
	gm_json_set(json, "changed", gm_json_bool(!dry_run && outcome->steps.count > 0));

	struct gm_json *steps = gm_json_set(json, "steps", gm_json_array());
	gm_each(step, &outcome->steps) {
		struct gm_json *object = gm_json_add(steps, gm_json_object());

		gm_json_set(object, "id", gm_json_text(step->id));
		gm_json_set(object, "summary", gm_json_text(step->summary));
	}
	gm_json_set(json, "waiting_for", NULL);
	if (outcome->digest)
		gm_json_set(json, "sha256", gm_json_text(outcome->digest));
	gm_print(gm_json_print(pool, json));
}

static void print_text(struct gm_pool *pool, const struct gm_cache_outcome *outcome, bool dry_run)
{
	if (outcome->steps.count == 0)
		gm_print(gm_format(pool, "Nothing to do: %s.\n", outcome->if_idle));
	else if (dry_run)
		gm_print("Without --dry-run, this would:\n");
	gm_each(step, &outcome->steps)
		gm_print(gm_format(pool, "%s%s\n", dry_run ? "  " : "",
				   gm_printable(pool, step->summary)));
	if (outcome->digest)
		gm_print(gm_format(pool, "sha256 %s\n", outcome->digest));
}

static int run_action(const struct action *action, const struct gm_invocation *call,
		      struct gm_error *err)
{
	const bool dry_run = gm_given(call, GM_OPTION_DRY_RUN);
	struct gm_cache_outcome outcome = { 0 };

	GM_TRY(check_usage(action, call, err));
	if (!action->change)
		return gm_cache_list(call, err);
	GM_TRY(action->change(call, &outcome, err));
	if (gm_given(call, GM_OPTION_JSON))
		print_json(call->root.pool, &outcome, dry_run);
	else
		print_text(call->root.pool, &outcome, dry_run);
	return GM_EXIT_OK;
}

static int run(const struct gm_invocation *call, struct gm_error *err)
{
	for (size_t i = 0; i < GM_COUNT(actions); i++)
		if (gm_equal(actions[i].name, call->operands.at[0]))
			return run_action(&actions[i], call, err);
	return gm_fail_input(err, -EINVAL, SEE_HELP, "cache has no action '%s'",
			     call->operands.at[0]);
}

const struct gm_command gm_command_cache = {
	.name = "cache",
	.operands = "list | export FILE | import FILE | prune",
	.least_operands = 1,
	.most_operands = 2,
	.options = FOR_EXPORT | GM_BIT(GM_OPTION_SHA256),
	.summary = "List, share and prune the modules that were built",
	.examples = "gpumod cache list\n"
		    "sudo gpumod cache export modules.bundle --key fleet.key\n"
		    "sudo gpumod cache import modules.bundle\n"
		    "sudo gpumod cache prune --dry-run",
	.run = run,
};
