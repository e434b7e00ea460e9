#include "../../src/distro/dnf_output.h"
#include "support/suite.h"

START_TEST(lists_put_the_newest_first)
{
	const struct gm_listings listings =
		gm_rpm_parse_list(pool,
				  "Updating Subscription Management repositories.\n"
				  "nvidia-driver-cuda-libs 535.54.03-1.el9 x86_64\n\n"
				  "nvidia-driver-cuda-libs 535.104.05-1.el9 i686\n\n"
				  "nvidia-driver-cuda-libs 535.104.05-1.el9 x86_64\n\n"
				  "nvidia-driver 535.104.05-1.el9 src\n",
				  GM_PACKAGE_ABSENT);

	ck_assert_uint_eq(listings.count, 3);
	ck_assert_str_eq(listings.at[0].upstream, "535.104.05");

	const struct gm_package foreign = gm_listed_package(&listings.at[2]);
	ck_assert_str_eq(gm_dnf_word(pool, &foreign, NULL),
			 "nvidia-driver-cuda-libs-535.104.05-1.el9.i686");
}
END_TEST

START_TEST(the_table_gives_installs_and_removals)
{
	struct gm_forecast forecast = { 0 };

	ck_assert(gm_dnf_parse_table(
		pool,
		"Dependencies resolved.\n"
		"======================================================================\n"
		" Package                  Arch     Version             Repo      Size\n"
		"======================================================================\n"
		"Installing:\n"
		" kmod-nvidia-open-dkms    x86_64   3:570.211.01-1.el9  cuda     6.2 k\n"
		" nvidia-fabricmanager     x86_64   570.211.01-1        cuda     6.2 k\n"
		"     replacing  nvidia-fabric-manager.x86_64 535.309.01-1\n"
		"Upgrading:\n"
		" nvidia-driver-cuda-libs\n"
		"                          i686     3:570.211.01-1.el9  cuda     6.1 k\n"
		"Removing dependent packages:\n"
		" kmod-nvidia-latest-dkms  x86_64   3:535.309.01-1.el9  @cuda     24  \n"
		"Enabling module streams:\n"
		" nvidia-driver                     570-open\n"
		"\n"
		"Transaction Summary\n",
		&forecast));
	ck_assert_str_eq(gm_join(pool, &forecast.installs, " "),
			 "kmod-nvidia-open-dkms nvidia-fabricmanager nvidia-driver-cuda-libs.i686");
	ck_assert_str_eq(gm_join(pool, &forecast.removes, " "),
			 "nvidia-fabric-manager kmod-nvidia-latest-dkms");
	ck_assert(gm_dnf_parse_table(pool, "Dependencies resolved.\nNothing to do.\n", &forecast));
	ck_assert(!gm_dnf_parse_table(pool, "No match for argument: gcc\n", &forecast));
}
END_TEST

START_TEST(the_stream_follows_branch_and_flavour)
{
	const char *streams = "Name          Stream       Profiles Summary\n"
			      "nvidia-driver 535-dkms [e]          Nvidia driver\n"
			      "nvidia-driver 570-open              Nvidia driver\n";
	struct gm_listings installed = gm_rpm_parse_list(
		pool, "kmod-nvidia-open-dkms 570.211.01-1.el9 noarch", GM_PACKAGE_INSTALLED);

	ck_assert_pstr_eq(gm_dnf_stream_for(pool, &installed, streams), "nvidia-driver:570-open");
	installed.at[0].name = "kmod-nvidia-latest-dkms";
	ck_assert_ptr_null(gm_dnf_stream_for(pool, &installed, streams));
}
END_TEST

START_TEST(errors_are_quoted_with_their_cause)
{
	const struct gm_strings said = gm_lines(
		pool, "Error: \n Problem: conflicting requests\n(try to add '--skip-broken')\n");

	ck_assert_str_eq(gm_dnf_complaint(pool, &said), "Error: Problem: conflicting requests");
}
END_TEST

SUITE(lists_put_the_newest_first, the_table_gives_installs_and_removals,
      the_stream_follows_branch_and_flavour, errors_are_quoted_with_their_cause)
