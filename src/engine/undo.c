/* Undoing one run: its files, then its packages, then all that is derived from them. */
#include "gpumod/apply_files.h"
#include "gpumod/depmod.h"
#include "gpumod/paths.h"
#include "gpumod/probe.h"
#include "gpumod/sys/write.h"
#include "internal.h"

static void note(struct gm_session *session, const char *text)
{
	gm_strings_add_once(session->root->pool, &session->outcome->notes, text);
}

int gm_reindex(const struct gm_root *root, const struct gm_run *run, struct gm_error *err)
{
	gm_each(release, &run->indexed_kernels)
		if (gm_is_folder(root, gm_path(root->pool, "/lib/modules", *release)) ||
		    gm_is_folder(root, gm_path(root->pool, "/usr/lib/modules", *release)))
			GM_TRY(gm_depmod(root, *release, err));
	return 0;
}

static struct gm_strings packages_to_remove(struct gm_pool *pool, const struct gm_run *run)
{
	struct gm_strings names = { 0 };

	if (run->removal >= GM_REMOVE_DRIVER_PACKAGES || run->has_old_packages)
		gm_strings_add_list(pool, &names, gm_strings_list(pool, &run->driver_packages));
	if (run->removal == GM_REMOVE_ALL_PACKAGES)
		gm_strings_add_list(pool, &names, gm_strings_list(pool, &run->tool_packages));
	return names;
}

static int undo_packages(struct gm_session *session, const struct gm_facts *facts,
			 const struct gm_run *run, struct gm_error *err)
{
	const struct gm_root *root = session->root;
	const struct gm_strings added = packages_to_remove(root->pool, run);
	const char *old = gm_run_old_packages(root->pool, run);

	if (added.count > 0 || run->has_old_packages) {
		/* What a failed attempt to secure them left there is not the way back. */
		if (!run->has_old_packages)
			GM_TRY(gm_remove_tree(root, old, err));
		GM_TRY(gm_make_folders(root, old, err));
		GM_TRY(gm_packages_restore(root, facts, old, &added, err));
	}
	gm_each(name, &run->driver_packages)
		gm_strings_add_once(root->pool, &session->packages_added, *name);
	gm_each(name, &run->tool_packages)
		gm_strings_add_once(root->pool, &session->packages_added, *name);
	return 0;
}

/* The user's edits stay, but a pin to a driver that is gone would undo the undoing at boot. */
static int restore_pin(const struct gm_root *root, const struct gm_run *run, struct gm_error *err)
{
	const char *path = gm_real_path(root, GM_SETTINGS_FILE);
	const char *text = gm_read_text(root, GM_SETTINGS_FILE);

	gm_each(change, &run->changes) {
		struct gm_settings old = { 0 };

		if (!text || !gm_equal(change->path, path))
			continue;
		(void)gm_settings_parse(
			root->pool, path,
			gm_read_text(root, gm_run_saved_file(root->pool, run, change)), &old, NULL);

		const char *restored = gm_settings_with_pin(root->pool, text, &old.pin);
		if (old.pin.branch && !gm_equal(restored, text))
			return gm_write_text(root, path, restored, err);
	}
	return 0;
}

/* Someone made these anew after gpumod did, so the saved ones are out of date. */
static int regenerate_images(struct gm_session *session, const struct gm_strings *releases,
			     struct gm_error *err)
{
	struct gm_facts facts;

	if (releases->count == 0)
		return 0;
	GM_TRY(gm_probe(session->root, &(struct gm_probe_scope){ .all_kernels = true }, &facts,
			err));
	gm_each(release, releases) {
		const struct gm_kernel *kernel = gm_kernel_named(&facts, *release);
		struct gm_error failure;

		if (kernel && kernel->image.path &&
		    gm_regenerate_image(session->root, &facts, kernel, &failure) < 0)
			note(session, gm_format(session->root->pool, "Kept %s: %s",
						kernel->image.path, failure.message));
	}
	return 0;
}

static bool touches_images(const struct gm_run *run)
{
	gm_each(change, &run->changes)
		if (change->image_of)
			return true;
	return false;
}

/* The saved cache is back, and is right unless someone else has changed libraries meanwhile. */
static void refresh_loader(struct gm_session *session, const struct gm_run *run,
			   bool cache_is_right)
{
	struct gm_error failure;

	if (gm_run_changes(run, GM_LD_CACHE_FILE) &&
	    gm_ldconfig(session->root, cache_is_right, &failure) < 0)
		gm_warn_once(session, gm_copy(session->root->pool, failure.message));
}

/* A display would hold the driver that is about to be swapped back, so it waits for that. */
static void restore_services(struct gm_session *session, const struct gm_run *run)
{
	struct gm_supplies *supplies = &session->supplies;
	bool swap_follows = supplies->tried.count == 0;
	struct gm_error failure;

	supplies->stack.reload_systemd |= gm_run_changes(run, GM_SERVICES_FILE);
	gm_each(step, &supplies->tried)
		swap_follows |= gm_step_phase(step->kind) == GM_PHASE_LIVE;
	if (swap_follows)
		gm_each(unit, &run->stopped_units)
			gm_strings_add_once(session->root->pool, &supplies->stack.units_to_start,
					    *unit);
	else if (gm_start_units(session->root, &run->stopped_units, &failure) < 0)
		gm_warn_once(session, gm_copy(session->root->pool, failure.message));
}

int gm_undo_run(struct gm_session *session, struct gm_run *run, enum gm_package_removal removal,
		struct gm_error *err)
{
	const struct gm_root *root = session->root;
	const bool has_packages = run->driver_packages.count > 0 || run->tool_packages.count > 0 ||
				  run->has_old_packages;
	struct gm_restored restored = { 0 };
	struct gm_facts facts;

	GM_TRY(gm_probe(root, &(struct gm_probe_scope){ .driver_only = !touches_images(run) },
			&facts, err));
	if (touches_images(run) && facts.boot_storage.mounted == GM_NO)
		return gm_fail(err, -ENOENT, "sudo mount /boot",
			       "/boot is in fstab but not mounted");
	if (has_packages)
		GM_TRY(gm_packages_wait(root, &facts, GM_PACKAGE_LOCK_WAIT_S, err));
	run->state = GM_RUN_UNDOING;
	run->removal = removal;
	/* On a full disk the undoing goes on unrecorded: it is what frees the space. */
	if (gm_run_save(root, run, err) < 0)
		gm_warn_once(session, gm_copy(root->pool, err->message));

	/* While DKMS is still held, so that it does not build what is about to go. */
	if (has_packages && gm_packages_interrupted(root, &facts))
		(void)gm_packages_finish(root, &facts, NULL);
	GM_TRY(gm_run_restore_files(root, run, &restored, err));
	GM_TRY(restore_pin(root, run, err));
	GM_TRY(undo_packages(session, &facts, run, err));
	GM_TRY(gm_reindex(root, run, err));
	GM_TRY(regenerate_images(session, &restored.stale_images, err));
	refresh_loader(session, run,
		       !has_packages && !gm_strings_have(&restored.kept, GM_LD_CACHE_FILE));
	restore_services(session, run);
	gm_each(path, &restored.kept)
		if (!gm_equal(*path, GM_LD_CACHE_FILE))
			note(session,
			     gm_format(root->pool,
				       "Kept %s, which was edited after gpumod wrote it.", *path));
	return gm_run_forget(root, run->folder, err);
}
