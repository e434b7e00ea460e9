#include "gpumod/check.h"

void gm_check_history(struct gm_checker *checker)
{
	const struct gm_history *history = &checker->facts->history;

	if (history->interrupted)
		gm_raise(checker, GM_FINDING_RUN_INTERRUPTED, GM_NOW,
			 GM_FIX_SETUP " finishes it; sudo gpumod rollback undoes it",
			 "A run of gpumod is under way, or was interrupted.");
	if (history->damaged.count > 0)
		gm_raise(checker, GM_FINDING_JOURNAL_DAMAGED, GM_NOW,
			 "take any saved file that you need from that folder, then delete it",
			 "The journal of an earlier run is damaged, so that run cannot be undone.")
			->evidence = history->damaged;
}
