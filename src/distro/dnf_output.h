/* The words of dnf and rpm. Pure. */
#pragma once

#include "package_listing.h"

#define GM_RPM_LIST_FORMAT "%{name} %{version}-%{release} %{arch}\n"
/* Of rpm or `dnf repoquery`, in that format. Each package's newest version comes first. */
struct gm_listings gm_rpm_parse_list(struct gm_pool *pool, const char *text,
				     enum gm_package_state state);
/* Of the table that dnf shows before it asks. False if `text` holds no answer. */
bool gm_dnf_parse_table(struct gm_pool *pool, const char *text, struct gm_forecast *forecast);
/* The stream of the installed driver, if `dnf module list`, which printed `text`, has one. */
const char *gm_dnf_stream_for(struct gm_pool *pool, const struct gm_listings *installed,
			      const char *text);
/* As dnf's command line names it. `architecture` may be NULL. */
const char *gm_dnf_word(struct gm_pool *pool, const struct gm_package *package,
			const char *architecture);
/* The first error, with the line that explains it. NULL if there is none. */
const char *gm_dnf_complaint(struct gm_pool *pool, const struct gm_strings *lines);
