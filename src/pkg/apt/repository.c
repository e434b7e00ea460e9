/* NVIDIA's repository for apt. */
#include "../repository_kind.h"
#include "apt.h"
#include "output.h"
#include "sources.h"

/* Not in trusted.gpg.d, whose keys count for every repository. */
#define KEY_FILE "/etc/apt/keyrings/gpumod-nvidia.asc"
#define LOGIN_FILE "/etc/apt/auth.conf.d/gpumod-nvidia.conf"

static struct gm_repositories in_use(const struct gm_root *root, const struct gm_system *system,
				     const char *nvidias_url)
{
	const char *text = NULL;

	(void)gm_apt_query(root,
			   GM_LIST("apt-get", GM_APT_READ_ONLY, "indextargets", "--no-release-info",
				   "--format", GM_APT_TARGET_FORMAT, "Identifier: Packages"),
			   &text, NULL);
	return gm_apt_repositories(root, system, nvidias_url, text);
}

static int download_key(const struct gm_root *root, const struct gm_remote *repository,
			const char *path, struct gm_error *err)
{
	const struct gm_program program = {
		.argv = GM_LIST("/usr/lib/apt/apt-helper", "-oAcquire::Retries=3", "download-file",
				repository->key_url, path),
		.interruptible = true,
	};

	return gm_packages_run(root, &program, gm_apt_complaint, err);
}

/* Without the scheme, apt would use it for https alone. */
static struct gm_placement login(struct gm_pool *pool, const struct gm_remote *repository)
{
	const char *text = gm_format(
		pool, GM_REPOSITORY_HEADING "machine %s/\nlogin %s\n%s%s\n", repository->url,
		repository->user, *repository->password ? "password " : "", repository->password);

	return (struct gm_placement){ .path = LOGIN_FILE, .text = text, .mode = 0600 };
}

/*
 * NVIDIA's cuda-keyring package adds the same address with the suite "/" and a key file of its own.
 * apt refuses to run if two entries differ in their key alone, so ours spells the suite otherwise.
 */
static struct gm_placement source(struct gm_pool *pool, const struct gm_remote *repository)
{
	const char *text = gm_format(pool,
				     GM_REPOSITORY_HEADING "Types: deb\n"
							   "URIs: %s/\n"
							   "Suites: ./\n"
							   "Signed-By: " KEY_FILE "\n",
				     repository->url);

	return (struct gm_placement){ .path = GM_APT_SOURCE_FILE, .text = text, .mode = 0644 };
}

static int refresh(const struct gm_root *root, struct gm_error *err)
{
	const struct gm_program program = {
		.argv = GM_LIST("apt-get", GM_APT_READ_ONLY, "--quiet", "-oAcquire::Retries=3",
				("-oDir::Etc::SourceList=" GM_APT_SOURCE_FILE),
				"-oDir::Etc::SourceParts=/dev/null", "--no-list-cleanup",
				"-oAPT::Update::Error-Mode=any", "update"),
		.interruptible = true,
	};

	return gm_packages_run(root, &program, gm_apt_complaint, err);
}

const struct gm_repository_kind gm_apt_repository = {
	.key_file = KEY_FILE,
	.in_use = in_use,
	.download_key = download_key,
	.login = login,
	.source = source,
	.refresh = refresh,
};
