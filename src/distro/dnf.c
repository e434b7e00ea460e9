/* dnf and rpm, for Fedora and RHEL with NVIDIA's repository. */
#include "dnf_output.h"
#include "gpumod/version.h"
#include "package_manager.h"
#include "package_offers.h"

/* NVIDIA keeps each branch in a module stream, and dnf hides all streams but one. */
#define DNF "dnf", "--setopt=*.module_hotfixes=1"
#define REPOQUERY DNF, "--cacheonly", "--quiet", "repoquery", "--qf", GM_RPM_LIST_FORMAT
#define MODULE "dnf", "--cacheonly", "--assumeyes", "module"
#define LEAN "--setopt=install_weak_deps=0", "--setopt=clean_requirements_on_remove=0"

static int installed(const struct gm_root *root, struct gm_listings *listings, struct gm_error *err)
{
	struct gm_output output = { 0 };

	GM_TRY(gm_packages_ask(root, GM_LIST("rpm", "--query", "--all", "--qf", GM_RPM_LIST_FORMAT),
			       gm_dnf_complaint, &output, err));
	*listings = gm_rpm_parse_list(root->pool, output.text, GM_PACKAGE_INSTALLED);
	return 0;
}

static const char *owner(const struct gm_root *root, const char *path)
{
	struct gm_output output = { 0 };

	if (gm_packages_ask(root, GM_LIST("rpm", "--query", "--qf", "%{name}\n", "--file", path),
			    gm_dnf_complaint, &output, NULL) < 0)
		return NULL;
	return gm_copy_n(root->pool, output.text, strcspn(output.text, "\n"));
}

static int list(const struct gm_root *root, const struct gm_strings *patterns,
		struct gm_listings *listings, struct gm_error *err)
{
	struct gm_strings argv = { 0 };
	struct gm_output output = { 0 };

	gm_strings_add_list(root->pool, &argv,
			    GM_LIST(REPOQUERY, "--setopt=*.skip_if_unavailable=1"));
	gm_each(pattern, patterns)
		gm_push(root->pool, &argv, gm_name_with(root->pool, *pattern, "[0-9]*"));
	GM_TRY(gm_packages_ask(root, gm_strings_list(root->pool, &argv), gm_dnf_complaint, &output,
			       err));
	GM_TRY(installed(root, listings, err));

	const struct gm_listings offered =
		gm_rpm_parse_list(root->pool, output.text, GM_PACKAGE_ABSENT);
	gm_each(listing, &offered)
		gm_push(root->pool, listings, *listing);
	return 0;
}

static const char *repository_advice(struct gm_pool *pool, const struct gm_system *system)
{
	const char *kind = gm_equal(system->id, "fedora") ? "fedora"
			   : gm_equal(system->id, "amzn") ? "amzn"
							  : "rhel";
	const char *name = gm_format(pool, "%s%u", kind, gm_version_field(system->version, 0));

	return gm_format(pool,
			 "save https://developer.download.nvidia.com/compute/cuda/repos/%s/ARCH/"
			 "cuda-%s.repo in /etc/yum.repos.d, where ARCH is x86_64 or sbsa%s",
			 name, name, gm_equal(kind, "rhel") ? ", and enable EPEL for dkms" : "");
}

static int examine_sources(const struct gm_root *root, const struct gm_system *system,
			   struct gm_catalog *catalog, struct gm_error *err)
{
	const char *const *argv =
		GM_LIST(REPOQUERY, "--setopt=*.skip_if_unavailable=0", "kmod-nvidia-*-dkms");
	struct gm_output output = { 0 };
	const int r = gm_packages_ask(root, argv, gm_dnf_complaint, &output, err);

	if (r < 0 && gm_contains(output.errors, "no cache for"))
		catalog->state = GM_CATALOG_NO_LISTS;
	else if (r < 0)
		return r;
	else if (gm_rpm_parse_list(root->pool, output.text, GM_PACKAGE_ABSENT).count == 0)
		catalog->missing_repository = repository_advice(root->pool, system);
	return 0;
}

static int refresh(const struct gm_root *root, struct gm_error *err)
{
	const struct gm_program program = {
		.argv = GM_LIST("dnf", "--assumeyes", "makecache", "--refresh"),
		.harmless = true,
	};

	return gm_packages_run(root, &program, gm_dnf_complaint, err);
}

static const char *const *installing(struct gm_pool *pool, const struct gm_transaction *transaction,
				     const char *const *words)
{
	struct gm_strings argv = { 0 };

	gm_strings_add_list(pool, &argv, GM_LIST(DNF, LEAN));
	gm_strings_add_list(pool, &argv, words);
	if (transaction->files.count > 0)
		gm_push(pool, &argv, "--disablerepo=*");
	gm_strings_add_list(pool, &argv, gm_strings_list(pool, &transaction->files));
	gm_each(package, &transaction->install)
		gm_push(pool, &argv, gm_dnf_word(pool, package, NULL));
	return gm_strings_list(pool, &argv);
}

static const char *const *removing(struct gm_pool *pool, const struct gm_strings *names,
				   const char *answer)
{
	struct gm_strings argv = { 0 };

	gm_strings_add_list(pool, &argv, GM_LIST(DNF, LEAN, answer, "remove"));
	gm_strings_add_list(pool, &argv, gm_strings_list(pool, names));
	return gm_strings_list(pool, &argv);
}

static int ask_without_doing(const struct gm_root *root, const char *const *argv,
			     struct gm_forecast *forecast, struct gm_error *err)
{
	struct gm_output output = { 0 };
	/* Saying no counts as a failure. */
	const int r = gm_packages_ask(root, argv, gm_dnf_complaint, &output, err);

	if (gm_dnf_parse_table(root->pool, output.text, forecast))
		return 0;
	return r < 0 ? r : gm_fail(err, -EBADMSG, NULL, "dnf did not say what it would do");
}

static int make_forecast(const struct gm_root *root, const struct gm_transaction *transaction,
			 struct gm_forecast *forecast, struct gm_error *err)
{
	const char *const *words = GM_LIST("--assumeno", "install", "--allowerasing");
	struct gm_strings left = { 0 };

	if (transaction->install.count + transaction->files.count > 0)
		GM_TRY(ask_without_doing(root, installing(root->pool, transaction, words), forecast,
					 err));
	gm_each(name, &transaction->remove)
		if (!gm_strings_have(&forecast->removes, *name))
			gm_push(root->pool, &left, *name);
	if (left.count == 0)
		return 0;
	return ask_without_doing(root, removing(root->pool, &left, "--assumeno"), forecast, err);
}

static int change(const struct gm_root *root, const char *const *argv, bool hold_back,
		  struct gm_error *err)
{
	/* With this, systemctl enables units but starts none. */
	const struct gm_program program = {
		.argv = argv, .env = GM_LIST(hold_back ? "SYSTEMD_OFFLINE=1" : NULL)
	};

	return gm_packages_run(root, &program, gm_dnf_complaint, err);
}

/* Left on another stream, the next `dnf upgrade` would leave the branch. */
static int follow_stream(const struct gm_root *root, struct gm_error *err)
{
	struct gm_listings packages = { 0 };
	struct gm_output streams = { 0 };

	if (gm_packages_ask(root, GM_LIST(MODULE, "list", "nvidia-driver"), gm_dnf_complaint,
			    &streams, NULL) < 0)
		return 0;
	GM_TRY(installed(root, &packages, err));

	const char *stream = gm_dnf_stream_for(root->pool, &packages, streams.text);
	if (!stream)
		return 0;
	GM_TRY(change(root, GM_LIST(MODULE, "reset", "nvidia-driver"), false, err));
	return change(root, GM_LIST(MODULE, "enable", stream), false, err);
}

/* dnf cannot do both at once. Installing first keeps what depends on either driver satisfied. */
static int commit(const struct gm_root *root, const struct gm_transaction *transaction,
		  bool may_remove, struct gm_error *err)
{
	const char *const *install =
		GM_LIST("--assumeyes", "install", may_remove ? "--allowerasing" : NULL);
	const char *const *reinstall = GM_LIST("--assumeyes", "reinstall");
	const bool hold_back = transaction->hold_back;
	struct gm_pool *pool = root->pool;

	if (transaction->install.count + transaction->files.count > 0)
		GM_TRY(change(root, installing(pool, transaction, install), hold_back, err));
	if (transaction->install.count > 0 && transaction->reinstall)
		GM_TRY(change(root, installing(pool, transaction, reinstall), hold_back, err));
	if (transaction->remove.count > 0)
		GM_TRY(change(root, removing(pool, &transaction->remove, "--assumeyes"), hold_back,
			      err));
	return hold_back ? follow_stream(root, err) : 0;
}

static int download(const struct gm_root *root, const struct gm_packages *packages,
		    const char *folder, struct gm_error *err)
{
	struct gm_listings known = { 0 };
	struct gm_strings argv = { 0 };

	GM_TRY(installed(root, &known, err));
	gm_strings_add_list(root->pool, &argv,
			    GM_LIST(DNF, "--assumeyes", "download", "--destdir", folder));
	gm_each(package, packages) {
		/* Without an architecture, dnf fetches the 32-bit one too. */
		const struct gm_listing *listing = gm_listing_find(&known, package->name, NULL);

		gm_push(root->pool, &argv,
			gm_dnf_word(root->pool, package, listing ? listing->architecture : NULL));
	}

	const struct gm_program program = { .argv = gm_strings_list(root->pool, &argv),
					    .harmless = true };
	return gm_packages_run(root, &program, gm_dnf_complaint, err);
}

/* rpm2archive would spare cpio, but its versions disagree on where the archive goes. */
static int unpack(const struct gm_root *root, const char *file, const char *folder,
		  struct gm_error *err)
{
	const char *archive = gm_format(root->pool, "%s.cpio", file);
	const struct gm_program convert = { .argv = GM_LIST("rpm2cpio", file),
					    .log = archive,
					    .harmless = true };
	const struct gm_program extract = {
		.argv = GM_LIST("cpio", "--extract", "--make-directories",
				"--no-absolute-filenames", "--preserve-modification-time", "--file",
				archive),
		.folder = folder,
		.harmless = true,
	};

	GM_TRY(gm_run(root, &convert, NULL, err));
	return gm_run(root, &extract, NULL, err);
}

const struct gm_package_manager gm_dnf = {
	.program = "dnf",
	.lock_files = GM_LIST("/var/lib/rpm/.rpm.lock", "/usr/lib/sysimage/rpm/.rpm.lock"),
	.installed = installed,
	.owner = owner,
	.list = list,
	.examine_sources = examine_sources,
	.refresh = refresh,
	.forecast = make_forecast,
	.commit = commit,
	.file_suffix = ".rpm",
	.download = download,
	.unpack = unpack,
};
