#include <sys/wait.h>
#include <unistd.h>

#include "../../src/distro/apt_output.h"
#include "../../src/distro/apt_sources.h"
#include "gpumod/packages.h"
#include "gpumod/sys/file_lock.h"
#include "support/scratch.h"

#define LISTS "/var/lib/apt/lists/"

static const struct gm_system debian = {
	.family = GM_FAMILY_DEBIAN, .id = "debian", .version = "12", .codename = "bookworm"
};
static const struct gm_system ubuntu = {
	.family = GM_FAMILY_UBUNTU, .id = "ubuntu", .version = "24.04", .codename = "noble"
};

START_TEST(policy_gives_the_versions_that_may_be_had)
{
	const struct gm_listings listings = gm_apt_parse_policy(
		pool,
		"libnvidia-compute-535:\n"
		"  Installed: 535.171.04-0ubuntu2\n"
		"  Candidate: 535.183.01-0ubuntu0.24.04.1\n"
		"  Version table:\n"
		"     535.230.02-0ubuntu1 -1\n"
		"        600 https://example.org/cuda/repos/ubuntu2404/x86_64  Packages\n"
		"     535.183.01-0ubuntu0.24.04.1 500 (phased 40%)\n"
		"        500 http://example.org/ubuntu noble-updates/restricted amd64 Packages\n"
		"        500 http://example.org/ubuntu noble-security/restricted amd64 Packages\n"
		" *** 535.171.04-0ubuntu2 100\n"
		"        100 /var/lib/dpkg/status\n"
		"nvidia-dkms-525:\n"
		"  Installed: (none)\n"
		"  Candidate: (none)\n"
		"  Version table:\n"
		"     525.147.05-0ubuntu2 100\n"
		"        100 /var/lib/dpkg/status\n");

	ck_assert_uint_eq(listings.count, 2);
	ck_assert_str_eq(listings.at[0].name, "libnvidia-compute-535");
	ck_assert_str_eq(listings.at[0].upstream, "535.183.01");
	ck_assert(listings.at[0].downloadable && listings.at[0].state == GM_PACKAGE_ABSENT);
	ck_assert(!listings.at[1].downloadable && listings.at[1].state == GM_PACKAGE_INSTALLED);
}
END_TEST

START_TEST(dpkg_and_apt_name_packages_alike)
{
	const struct gm_listings listings =
		gm_dpkg_parse_list(pool, "installed\tdpkg\tamd64\t1.21.22\n"
					 "half-installed\tlibcuda1\tamd64\t535.261.03-1\n"
					 "triggers-pending\tlibcuda1\ti386\t535.261.03-1\n"
					 "config-files\tnvidia-smi\tamd64\t535.261.03-1\n");
	const struct gm_forecast forecast = gm_apt_parse_simulation(
		pool,
		"Remv nvidia-smi [535.261.03-1]\n"
		"Inst libcuda1:i386 [535.261.03-1] (535.309.01-1 Debian:12/stable [i386]) []\n"
		"Conf libcuda1:i386 (535.309.01-1 Debian:12/stable [i386])\n");

	ck_assert_uint_eq(listings.count, 3);
	ck_assert_int_eq(gm_listing_find(&listings, "libcuda1", NULL)->state,
			 GM_PACKAGE_HALF_INSTALLED);
	ck_assert_int_eq(gm_listing_find(&listings, "libcuda1:i386", NULL)->state,
			 GM_PACKAGE_TRIGGERED);
	ck_assert_str_eq(gm_join(pool, &forecast.installs, " "), "libcuda1:i386");
	ck_assert_str_eq(gm_join(pool, &forecast.removes, " "), "nvidia-smi");
	ck_assert_pstr_eq(
		gm_dpkg_parse_owner(pool, "diversion by glx-diversions from: /usr/lib/libGL.so.1\n"
					  "libgl1:amd64: /usr/lib/libGL.so.1\n"),
		"libgl1");
}
END_TEST

START_TEST(errors_are_quoted_with_their_cause)
{
	const struct gm_strings said =
		gm_lines(pool, "dpkg: error processing archive /a.deb (--unpack):\n"
			       " failed to write (No space left on device)\n"
			       "E: Sub-process /usr/bin/dpkg returned an error code (1)\n");

	ck_assert_str_eq(
		gm_apt_complaint(pool, &said),
		"E: Sub-process /usr/bin/dpkg returned an error code (1) (dpkg: error processing "
		"archive /a.deb (--unpack): failed to write (No space left on device))");
}
END_TEST

static const char *targets(const char *entry, const char *uri, const char *suite,
			   const char *components)
{
	const struct gm_strings each = gm_split(pool, components, " ");
	struct gm_buffer text = { 0 };

	gm_each(component, &each)
		gm_append(pool, &text, "/etc/apt/%s\t%s\t%s\t%s\t" LISTS "%s_%s_Packages\n", entry,
			  uri, suite, *component, suite, *component);
	return gm_buffer_text(&text);
}

static struct gm_catalog judged(const struct gm_root *root, const struct gm_system *system,
				const char *first, const char *second)
{
	struct gm_catalog catalog = { 0 };

	gm_apt_judge_sources(root, system, gm_format(pool, "%s%s", first, second), &catalog);
	return catalog;
}

START_TEST(the_line_to_add_keeps_the_options_of_the_old_one)
{
	const struct gm_root root = scratch_root();
	const char *vendor =
		targets("sources.list:1", "http://example.org/tool/", "stable", "main");
	const char *base =
		targets("sources.list:2", "http://example.org/debian/", "bookworm", "main contrib");

	put_file(&root, "/etc/apt/sources.list",
		 "deb http://example.org/tool stable main\n"
		 "deb\t[signed-by=/k.gpg] http://example.org/debian bookworm main contrib # "
		 "ours\r\n");
	ck_assert_pstr_eq(judged(&root, &debian, vendor, base).missing_repository,
			  "add this line to /etc/apt/sources.list: deb [signed-by=/k.gpg] "
			  "http://example.org/debian bookworm non-free non-free-firmware");

	const char *rest = targets("sources.list.d/more.list:1", "http://example.org/debian/",
				   "bookworm", "non-free non-free-firmware");
	const char *cuda = targets("sources.list.d/cuda.list:1",
				   "http://example.org/compute/cuda/repos/", "/", "$(COMPONENT)");
	ck_assert_ptr_null(judged(&root, &debian, base, rest).missing_repository);
	ck_assert_ptr_null(judged(&root, &debian, base, cuda).missing_repository);
	assert_contains(judged(&root, &debian, "", "").missing_repository, "/etc/apt/sources.list");
}
END_TEST

START_TEST(a_sources_file_gets_its_components_line)
{
	const struct gm_root root = scratch_root();
	const char *base = targets("sources.list.d/ubuntu.sources:1", "http://example.org/ubuntu/",
				   "noble", "main universe");

	ck_assert_pstr_eq(
		judged(&root, &ubuntu, base, "").missing_repository,
		"in /etc/apt/sources.list.d/ubuntu.sources, give the entry for noble this "
		"line: Components: main universe restricted");
}
END_TEST

START_TEST(one_list_of_each_component_will_do)
{
	const struct gm_root root = scratch_root();
	const char *base =
		targets("sources.list:1", "http://example.org/ubuntu/", "noble", "main restricted");
	const char *dead =
		targets("sources.list:2", "http://example.org/gone/", "old", "main tools");

	put_file(&root, LISTS "noble_main_Packages", "");
	ck_assert_int_eq(judged(&root, &ubuntu, base, dead).state, GM_CATALOG_NO_LISTS);
	put_file(&root, LISTS "noble_restricted_Packages.lz4", "");
	ck_assert_int_eq(judged(&root, &ubuntu, base, dead).state, GM_CATALOG_READ);
}
END_TEST

START_TEST(a_root_without_apt_has_no_manager)
{
	const struct gm_root root = scratch_root();
	const struct gm_facts facts = { .system = debian };
	struct gm_catalog catalog = { 0 };

	ck_assert_int_eq(gm_packages_catalog(&root, &facts, &catalog, NULL), 0);
	ck_assert_int_eq(catalog.state, GM_CATALOG_NO_MANAGER);
	ck_assert_int_eq(gm_packages_wait(&root, &facts, 0, NULL), 0);
	ck_assert_int_eq(gm_packages_refresh(&root, &facts, NULL), -ENOSYS);
}
END_TEST

START_TEST(waiting_names_the_holder_of_the_lock)
{
	const struct gm_root root = scratch_root();
	const struct gm_facts facts = { .system = debian };
	struct gm_error err = { 0 };
	int status = -1;

	put_file(&root, "/var/lib/dpkg/lock-frontend", "");
	ck_assert_int_eq(gm_make_folders(&root, "/usr/bin", NULL), 0);
	ck_assert_int_eq(gm_write_file(&root, "/usr/bin/apt-get", "", 0, 0755, NULL), 0);
	ck_assert_int_eq(gm_packages_wait(&root, &facts, 0, NULL), 0);
	ck_assert_int_ge(gm_file_try_lock(&root, "/var/lib/dpkg/lock-frontend"), 0);

	/* A process never sees its own lock. */
	const char *holder =
		gm_format(pool, "(pid %d) holds /var/lib/dpkg/lock-frontend", getpid());
	if (fork() == 0) {
		(void)gm_packages_wait(&root, &facts, 0, &err);
		_exit(gm_contains(err.message, holder) ? (int)err.exit : 0);
	}
	wait(&status);
	ck_assert_int_eq(WEXITSTATUS(status), GM_EXIT_LOCKED);
}
END_TEST

SUITE(policy_gives_the_versions_that_may_be_had, dpkg_and_apt_name_packages_alike,
      errors_are_quoted_with_their_cause, the_line_to_add_keeps_the_options_of_the_old_one,
      a_sources_file_gets_its_components_line, one_list_of_each_component_will_do,
      a_root_without_apt_has_no_manager, waiting_names_the_holder_of_the_lock)
