/* What setup chose, for boot, hotplug and the hooks to keep to. */
#include "appliers.h"
#include "gpumod/paths.h"
#include "gpumod/sys/json.h"

#define STATE_FORMAT 1
#define APT_PIN_FILE "/etc/apt/preferences.d/gpumod"

static int write_settings(struct gm_applier *applier, struct gm_error *err)
{
	const struct gm_root *root = applier->root;
	const struct gm_wish *pin = &applier->choice->pin;
	struct gm_pool *pool = root->pool;
	const char *text = gm_or(gm_read_text(root, GM_SETTINGS_FILE), "# See gpumod.conf(5).\n");

	text = gm_settings_edit(pool, text, "format", gm_format(pool, "%d", GM_SETTINGS_FORMAT));
	text = gm_settings_with_pin(pool, text, pin);
	if (applier->facts->settings.persistence == GM_UNKNOWN)
		text = gm_settings_edit(pool, text, "persistence", "on");
	/* Configuration management often makes the file a link. */
	return gm_journal_write(applier->journal,
				gm_or(gm_real_path(root, GM_SETTINGS_FILE), GM_SETTINGS_FILE), text,
				err);
}

/* The module keeps to a pinned version, so an upgrade of the libraries would cost the GPU. */
static int write_apt_pin(struct gm_applier *applier, struct gm_error *err)
{
	const struct gm_root *root = applier->root;
	const char *version = applier->choice->pin.version;

	if (!version || !applier->choice->offer ||
	    !gm_is_folder(root, gm_dir_name(root->pool, APT_PIN_FILE)))
		return gm_journal_remove(applier->journal, APT_PIN_FILE, err);
	return gm_journal_write(
		applier->journal, APT_PIN_FILE,
		gm_format(root->pool,
			  "Explanation: Written by gpumod, whose settings pin this version.\n"
			  "Package: *nvidia* libcuda* libnv*\n"
			  "Pin: version %s-*\n"
			  "Pin-Priority: 1001\n",
			  version),
		err);
}

static int write_state(struct gm_applier *applier, struct gm_error *err)
{
	const struct gm_choice *choice = applier->choice;
	const bool packaged = choice->origin != GM_ORIGIN_MACHINE ||
			      (applier->facts->history.packaged && !applier->goal->source);
	gm_auto(gm_json_drop) struct gm_json *state = gm_json_object();

	gm_json_set(state, "format", gm_json_number(STATE_FORMAT));
	gm_json_set(state, "owns_builds", gm_json_bool(choice->owns_builds));
	gm_json_set(state, "packaged", gm_json_bool(packaged));
	return gm_journal_write(applier->journal, GM_STATE_FILE,
				gm_json_print(applier->root->pool, state), err);
}

int gm_apply_pin(struct gm_applier *applier, const struct gm_step *step, struct gm_error *err)
{
	(void)step;
	GM_TRY(write_apt_pin(applier, err));
	GM_TRY(write_settings(applier, err));
	return write_state(applier, err);
}
