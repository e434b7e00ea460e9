#include "stack.h"

#define DISPLAY_MANAGER "/etc/systemd/system/display-manager.service"

static struct gm_placements written_files(const struct gm_root *root)
{
	struct gm_placements written = { 0 };

	for (const char *const *path = GM_LIST(GM_LOADER_CONF, GM_LOADER_FILE, GM_PROFILE_FILE,
					       GM_SERVICES_FILE, GM_SUDOERS_FILE, GM_SUDO_ENV_FILE);
	     *path; path++)
		if (gm_exists(root, *path))
			gm_push(root->pool, &written,
				{ .path = *path, .text = gm_read_text(root, *path) });
	return written;
}

/* sudo has only one env_file, and sudo-rs has none. */
static bool sudo_takes_env_file(const struct gm_root *root)
{
	const char *program = gm_real_path(root, "/usr/bin/sudo");
	struct gm_strings files = gm_glob(root, "/etc/sudoers.d/*");

	if (!gm_is_folder(root, "/etc/sudoers.d") || gm_contains(program, "/cargo/") ||
	    gm_contains(program, "sudo-rs"))
		return false;
	gm_push(root->pool, &files, "/etc/sudoers");
	gm_each(file, &files)
		if (!gm_equal(*file, GM_SUDOERS_FILE) &&
		    gm_contains(gm_read_text(root, *file), "env_file"))
			return false;
	return true;
}

static const char *multi_user_target(const struct gm_root *root)
{
	for (const char *const *file = GM_LIST("/usr/lib/systemd/system/multi-user.target",
					       "/lib/systemd/system/multi-user.target");
	     *file; file++)
		if (gm_exists(root, *file))
			return *file;
	return NULL;
}

/* systemd keeps an "invocation" link for each unit that is running. */
static const char *running_display_manager(const struct gm_root *root)
{
	const char *unit =
		gm_base_name(gm_or(gm_read_link(root, DISPLAY_MANAGER), DISPLAY_MANAGER));

	return gm_read_link(root, gm_format(root->pool, "/run/systemd/units/invocation:%s", unit))
		       ? unit
		       : NULL;
}

void gm_read_stack_supplies(struct gm_session *session, const struct gm_goal *goal)
{
	const struct gm_root *root = session->root;
	struct gm_stack_supplies *stack = &session->supplies.stack;

	if (goal->kind != GM_GOAL_SETUP && !(goal->kind == GM_GOAL_BOOT && session->resumed))
		return;
	stack->leftovers.read = stack->toolkits_read = false;
	stack->archives.count = 0;
	stack->written = written_files(root);
	stack->has_systemd = gm_is_folder(root, "/etc/systemd/system");
	stack->sudo_takes_env_file = sudo_takes_env_file(root);
	stack->ldconfig_overdue =
		session->resumed && gm_run_changes(&session->journal.run, GM_LD_CACHE_FILE);
	stack->display_manager = gm_root_is_live(root) ? running_display_manager(root) : NULL;
	stack->multi_user_target =
		gm_ends_with(gm_read_link(root, GM_DEFAULT_TARGET), "multi-user.target")
			? NULL
			: multi_user_target(root);
}

static int read_leftovers(struct gm_session *session, const struct gm_goal *goal,
			  const struct gm_choice *choice, struct gm_error *err)
{
	const struct gm_root *root = session->root;
	const struct gm_facts *facts = &session->outcome->facts;
	struct gm_leftovers *leftovers = &session->supplies.stack.leftovers;
	const char *version = choice->driver.version;

	*leftovers = (struct gm_leftovers){ .read = true };
	/* A runfile does not mix with packages of its own version either. */
	if (version)
		leftovers->packages =
			gm_packages_of_other_drivers(root, facts, goal->runfile ? NULL : version);
	if (goal->purge_conflicts && facts->installs.runfile_version)
		leftovers->installer = gm_installer_removal(root, facts);
	if (choice->origin != GM_ORIGIN_MACHINE)
		leftovers->own_runfile = gm_own_runfile_files(root);
	return goal->runfile ? gm_compare_runfile(root, facts, goal, &leftovers->runfile, err) : 0;
}

static int read_archives(struct gm_session *session, const struct gm_goal *goal,
			 struct gm_error *err)
{
	gm_each(archive, &goal->archives) {
		struct gm_delivery delivery;

		GM_TRY(gm_compare_archive(session->root, &session->outcome->facts, archive,
					  &delivery, err));
		gm_push(session->root->pool, &session->supplies.stack.archives, delivery);
	}
	return 0;
}

int gm_read_slow_stack_supplies(struct gm_session *session, const struct gm_goal *goal,
				const struct gm_plan *plan, struct gm_error *err)
{
	struct gm_stack_supplies *stack = &session->supplies.stack;

	if (plan->needs_leftovers)
		return read_leftovers(session, goal, &plan->choice, err);
	if (plan->needs_archives)
		return read_archives(session, goal, err);
	stack->toolkits_read = true;
	return gm_packages_toolkits(session->root, &session->outcome->facts, &stack->toolkits, err);
}
