#include "../../src/distro/dnf_output.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	gm_auto(gm_pool_drop) struct gm_pool *pool = gm_pool_new();
	const char *text = gm_copy_n(pool, (const char *)data, size);
	const struct gm_strings lines = gm_lines(pool, text);
	const struct gm_listings listings = gm_rpm_parse_list(pool, text, GM_PACKAGE_INSTALLED);
	struct gm_forecast forecast = { 0 };

	gm_dnf_parse_table(pool, text, &forecast);
	gm_dnf_stream_for(pool, &listings, text);
	gm_dnf_complaint(pool, &lines);
	return 0;
}
