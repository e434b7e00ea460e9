/* --headless, and what an undo leaves to systemd. */
#include "planner.h"

/* The rest of the plan counts on the displays being gone. The machine is looked at again first. */
static void forget_displays(struct gm_planner *planner)
{
	struct gm_supplies *without = gm_new(planner->pool, struct gm_supplies);

	*without = *planner->supplies;
	without->holders = (struct gm_holders){ 0 };
	gm_each(holder, &planner->supplies->holders)
		if (holder->kind != GM_HOLDER_DISPLAY)
			gm_push(planner->pool, &without->holders, *holder);
	planner->supplies = without;
}

void gm_plan_headless(struct gm_planner *planner)
{
	const struct gm_stack_supplies *stack = &planner->supplies->stack;

	if (!planner->goal->headless)
		return;
	if (stack->multi_user_target) {
		struct gm_step *step =
			gm_add_step(planner, GM_STEP_BOOT_TARGET, "Boot to multi-user.target");

		gm_push(planner->pool, &step->files.placed,
			{ .path = GM_DEFAULT_TARGET, .target = stack->multi_user_target });
	}
	if (stack->display_manager) {
		struct gm_step *step = gm_add_step(planner, GM_STEP_STOP_DISPLAY, "Stop %s",
						   stack->display_manager);

		gm_push(planner->pool, &step->subjects, stack->display_manager);
		forget_displays(planner);
	}
}

void gm_plan_services(struct gm_planner *planner)
{
	const struct gm_system *system = &planner->facts->system;
	const struct gm_stack_supplies *stack = &planner->supplies->stack;
	const bool reload = stack->reload_systemd || gm_is_planned(planner, GM_STEP_ENVIRONMENT) ||
			    gm_was_done(planner, GM_STEP_ENVIRONMENT, NULL);

	if (!system->live || !system->systemd_running || gm_goal_is_unattended(planner->goal))
		return;
	/* Without those links, a reload cuts running containers off from their GPUs. */
	if (reload && gm_find(planner->findings, GM_FINDING_DEV_CHAR_LINKS_MISSING) &&
	    !gm_is_planned(planner, GM_STEP_NODES))
		gm_plan_warn(planner, "services get the new variables at the next boot");
	else if (reload)
		gm_add_step(planner, GM_STEP_RELOAD_SYSTEMD, "Have systemd read its settings again")
			->optional = true;
	if (stack->units_to_start.count > 0) {
		struct gm_step *step =
			gm_add_step(planner, GM_STEP_START_DISPLAY, "Start %s",
				    gm_join(planner->pool, &stack->units_to_start, ", "));

		step->subjects = stack->units_to_start;
		step->optional = true;
	}
}
