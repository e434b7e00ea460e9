#pragma once

#include "gpumod/apply.h"
#include "gpumod/engine.h"

#define GM_PACKAGE_LOCK_WAIT_S 30

/* One command's work on a machine whose lock it holds. */
struct gm_session {
	const struct gm_root *root;
	struct gm_outcome *outcome;
	struct gm_journal journal;
	bool resumed;	    /* the journal's run is an interrupted earlier one */
	bool finished_undo; /* of an interrupted earlier run */
	struct gm_supplies supplies;
	struct gm_strings packages_added; /* by the runs that were undone */
};

/* look.c */
int gm_look(struct gm_session *session, const struct gm_goal *goal, struct gm_error *err);
/* Plans on what was last seen, reading the cache and the catalog only if the plan asks. */
int gm_make_plan(struct gm_session *session, const struct gm_goal *goal, struct gm_plan *plan,
		 struct gm_error *err);
int gm_find_source_copy(struct gm_session *session, const struct gm_goal *goal,
			struct gm_error *err);
void gm_warn_once(struct gm_session *session, const char *warning);

/* converge.c */
int gm_converge(struct gm_session *session, const struct gm_goal *goal, struct gm_error *err);
int gm_plan_when_free(struct gm_session *session, const struct gm_goal *goal, struct gm_plan *plan,
		      struct gm_error *err);

/* recover.c */
/* Refuses untrusted state, then deals with what an interrupted run left behind. */
int gm_recover(struct gm_session *session, struct gm_error *err);

/* undo.c */
int gm_reindex(const struct gm_root *root, const struct gm_run *run, struct gm_error *err);
int gm_undo_run(struct gm_session *session, struct gm_run *run, enum gm_package_removal removal,
		struct gm_error *err);

/* requests.c */
/* Leaves `goal` to the lock's holder. */
int gm_leave_request(const struct gm_root *root, const struct gm_goal *goal, struct gm_error *err);
/* As gm_serve_and_unlock(), from a udev rule, which has no time for anything but nodes. */
void gm_serve_nodes_and_unlock(const struct gm_root *root, int *lock);

/* pursue.c */
int gm_pursue_locked(const struct gm_root *root, const struct gm_goal *goal,
		     struct gm_outcome *outcome, struct gm_error *err);
