/*
 * apt and dpkg: installing, removing and mending. All that steers them is passed as options, so
 * whatever a crash leaves in SCRATCH has no effect on anyone else's apt.
 */
#include "apt.h"
#include "apt_output.h"
#include "gpumod/sys/write.h"

#define SCRATCH GM_WORK_DIR "/apt"
#define PREFERENCES SCRATCH "/preferences"
#define STAND_INS SCRATCH "/bin"
#define HELD_BACK_PATH STAND_INS ":/usr/sbin:/usr/bin:/sbin:/bin"
#define UNATTENDED                                                         \
	"DEBIAN_FRONTEND=noninteractive", "APT_LISTCHANGES_FRONTEND=none", \
		"APT_LISTBUGS_FRONTEND=none", "UCF_FORCE_CONFFOLD=1", "NEEDRESTART_SUSPEND=1"

GM_EMBED(hold_back_script, "src/distro/apt_hold_back.sh");

static void remove_scratch(const struct gm_root **root)
{
	(void)gm_remove_tree(*root, SCRATCH, NULL);
}

/* Above 1000, apt downgrades. The first record that matches counts, so ours leads. */
static int pin_version(const struct gm_root *root, const char *version, struct gm_error *err)
{
	const char *text =
		gm_format(root->pool,
			  "Package: /nvidia|^libnv|^libcuda|^cuda-drivers/\n"
			  "Pin: version /^([0-9]+:)?%s[-+~]/\n"
			  "Pin-Priority: 1001\n\n%s",
			  version, gm_or(gm_read_text(root, "/etc/apt/preferences"), ""));

	GM_TRY(gm_make_folders(root, SCRATCH, err));
	return gm_write_text(root, PREFERENCES, text, err);
}

static int place_stand_ins(const struct gm_root *root, struct gm_error *err)
{
	const char *const *programs = GM_LIST("update-initramfs", "dracut", "invoke-rc.d",
					      "deb-systemd-invoke", "systemctl");

	GM_TRY(gm_make_folders(root, STAND_INS, err));
	/* Scripts ask whether a program exists, and must get the true answer. */
	for (; *programs; programs++)
		if (gm_find_program(root, *programs))
			GM_TRY(gm_write_file(root, gm_path(root->pool, STAND_INS, *programs),
					     hold_back_script, strlen(hold_back_script), 0755,
					     err));
	return 0;
}

/* The command for `transaction`, with `options` added. */
static int prepare(const struct gm_root *root, const struct gm_transaction *transaction,
		   const char *const *options, const char *const **command, struct gm_error *err)
{
	struct gm_pool *pool = root->pool;
	struct gm_strings argv = { 0 };

	gm_strings_add_list(pool, &argv,
			    GM_LIST("apt-get", "install", "--yes", "--quiet",
				    "--no-install-recommends", "--no-auto-remove", "--no-purge",
				    "-oAcquire::Retries=3", "-oDPkg::Lock::Timeout=120",
				    "-oDPkg::Use-Pty=false", "-oDPkg::Options::=--force-confdef",
				    "-oDPkg::Options::=--force-confold"));
	gm_strings_add_list(pool, &argv, options);
	if (transaction->reinstall)
		gm_push(pool, &argv, "--reinstall");
	if (transaction->hold_back)
		gm_strings_add_list(
			pool, &argv,
			GM_LIST("--allow-downgrades", ("-oDPkg::Path=" HELD_BACK_PATH)));
	if (transaction->driver_version) {
		GM_TRY(pin_version(root, transaction->driver_version, err));
		gm_push(pool, &argv, "-oDir::Etc::Preferences=" PREFERENCES);
	}
	/*
	 * Given a repository, apt would fetch from it even what it was handed as a file. And it
	 * takes on unmet dependencies only if some package is named, so one is that is always
	 * there.
	 */
	if (transaction->files.count > 0)
		gm_strings_add_list(pool, &argv,
				    GM_LIST(GM_APT_READ_ONLY, "-oDir::Etc::SourceList=/dev/null",
					    "-oDir::Etc::SourceParts=/dev/null", "dpkg"));
	gm_each(file, &transaction->files)
		gm_push(pool, &argv, *file);
	gm_each(package, &transaction->install)
		gm_push(pool, &argv, gm_apt_word(pool, package));
	gm_each(name, &transaction->remove)
		gm_push(pool, &argv, gm_format(pool, "%s-", *name));
	*command = gm_strings_list(pool, &argv);
	return 0;
}

int gm_apt_forecast(const struct gm_root *root, const struct gm_transaction *transaction,
		    struct gm_forecast *forecast, struct gm_error *err)
{
	gm_auto(remove_scratch) const struct gm_root *scratch_in = root;
	const char *const *command = NULL;
	const char *text = NULL;

	GM_TRY(prepare(scratch_in, transaction, GM_LIST("--simulate", "-oDir::Log::Planner="),
		       &command, err));
	GM_TRY(gm_apt_query(root, command, &text, err));
	*forecast = gm_apt_parse_simulation(root->pool, text);
	return 0;
}

static int run_apt(const struct gm_root *root, const struct gm_transaction *transaction,
		   const char *const *options, struct gm_error *err)
{
	struct gm_program program = { .env = GM_LIST(UNATTENDED) };

	GM_TRY(prepare(root, transaction, options, &program.argv, err));
	return gm_packages_run(root, &program, gm_apt_complaint, err);
}

int gm_apt_commit(const struct gm_root *root, const struct gm_transaction *transaction,
		  bool may_remove, struct gm_error *err)
{
	gm_auto(remove_scratch) const struct gm_root *scratch_in = root;

	if (transaction->hold_back)
		GM_TRY(place_stand_ins(scratch_in, err));
	return run_apt(root, transaction, GM_LIST(may_remove ? NULL : "--no-remove"), err);
}

bool gm_dpkg_interrupted(const struct gm_root *root, const struct gm_listings *installed)
{
	gm_each(package, installed)
		if (package->state != GM_PACKAGE_INSTALLED)
			return true;
	return gm_glob(root, "/var/lib/dpkg/updates/[0-9]*").count > 0;
}

static int run_dpkg(const struct gm_root *root, const char *const *arguments, struct gm_error *err)
{
	struct gm_strings argv = { 0 };

	gm_strings_add_list(root->pool, &argv,
			    GM_LIST("dpkg", "--force-confdef", "--force-confold"));
	gm_strings_add_list(root->pool, &argv, arguments);

	const struct gm_program program = {
		.argv = gm_strings_list(root->pool, &argv),
		.env = GM_LIST(UNATTENDED, ("PATH=" HELD_BACK_PATH)),
	};
	return gm_packages_run(root, &program, gm_apt_complaint, err);
}

static bool is_replaced_by(struct gm_pool *pool, const struct gm_transaction *next,
			   const char *name)
{
	const char *file_start = gm_format(pool, "%.*s_", (int)strcspn(name, ":"), name);

	gm_each(file, &next->files)
		if (gm_starts_with(gm_base_name(*file), file_start))
			return true;
	return gm_strings_have(&next->remove, name);
}

/* apt does nothing while a half-installed package cannot be downloaded, so those go first. */
static int clear_the_way(const struct gm_root *root, const struct gm_listings *installed,
			 const struct gm_transaction *next, struct gm_error *err)
{
	struct gm_strings arguments = { 0 };
	bool any = false;

	gm_strings_add_list(root->pool, &arguments,
			    GM_LIST("--remove", "--force-remove-reinstreq", "--force-depends"));
	gm_each(package, installed) {
		if (package->state == GM_PACKAGE_HALF_INSTALLED &&
		    is_replaced_by(root->pool, next, package->name)) {
			gm_push(root->pool, &arguments, package->name);
			any = true;
		}
	}
	if (any)
		GM_TRY(run_dpkg(root, gm_strings_list(root->pool, &arguments), err));
	/* What fails here for want of a dependency, `next` configures or removes. */
	(void)run_dpkg(root, GM_LIST("--configure", "--pending"), NULL);
	return 0;
}

int gm_dpkg_finish(const struct gm_root *root, const struct gm_listings *installed,
		   const struct gm_transaction *next, struct gm_error *err)
{
	gm_auto(remove_scratch) const struct gm_root *scratch_in = root;
	struct gm_transaction repair = gm_transaction_to_repair(root->pool, installed);
	bool damaged = false;

	/* An interrupted run that had nothing to do with the driver keeps its initramfs update. */
	repair.hold_back |= next || gm_is_folder(root, STAND_INS);
	if (repair.hold_back)
		GM_TRY(place_stand_ins(scratch_in, err));
	if (next)
		return clear_the_way(root, installed, next, err);
	gm_each(package, installed)
		damaged |= package->state == GM_PACKAGE_HALF_INSTALLED;
	if (run_dpkg(root, GM_LIST("--configure", "--pending"), NULL) == 0 && !damaged)
		return 0;
	return run_apt(root, &repair, GM_LIST("--fix-broken", "--no-remove"), err);
}
