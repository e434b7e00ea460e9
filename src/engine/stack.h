/* Reading the supplies of gpumod/stack_supplies.h. */
#pragma once

#include "gpumod/apply_files.h"
#include "internal.h"

/* stack.c. Forgets the slow ones too, since the last step may have changed them. */
void gm_read_stack_supplies(struct gm_session *session, const struct gm_goal *goal);
/* Those that `plan` asks for. */
int gm_read_slow_stack_supplies(struct gm_session *session, const struct gm_goal *goal,
				const struct gm_plan *plan, struct gm_error *err);

/* delivery.c */
/* The files that gpumod placed from a runfile, and that nobody has changed since. */
struct gm_strings gm_own_runfile_files(const struct gm_root *root);
int gm_compare_runfile(const struct gm_root *root, const struct gm_facts *facts,
		       const struct gm_goal *goal, struct gm_delivery *delivery,
		       struct gm_error *err);
/* There must be a default toolkit. */
int gm_compare_archive(const struct gm_root *root, const struct gm_facts *facts,
		       const struct gm_archive *archive, struct gm_delivery *delivery,
		       struct gm_error *err);

/* installer.c */
struct gm_file_changes gm_installer_removal(const struct gm_root *root,
					    const struct gm_facts *facts);
