#include <stdio.h>

#include "gpumod/first_error.h"

static bool contains_any(const char *line, const char *const *parts)
{
	for (; *parts; parts++)
		if (gm_contains(line, *parts))
			return true;
	return false;
}

static enum gm_clue clue_of(const char *line)
{
	const bool from_make = gm_starts_with(line, "make") && gm_contains(line, ": *** ");

	if (gm_contains(line, " warning: ") || gm_contains(line, " note: "))
		return GM_CLUE_NONE;
	if (gm_starts_with(line, "ERROR: ") || gm_starts_with(line, "FATAL: ") ||
	    contains_any(line, GM_LIST(": error: ", ": fatal error: ", ": Error: ",
				       ": internal compiler error: ", ": undefined reference to ",
				       "No space left on device", "out of memory")))
		return GM_CLUE_ERROR;
	if (gm_starts_with(line, "*** Failed ") ||
	    (gm_contains(line, ": *** ") && gm_ends_with(line, "Stop.")))
		return GM_CLUE_REFUSAL;
	if (gm_ends_with(line, "not found") || gm_ends_with(line, ": No such file or directory"))
		return GM_CLUE_TOOL;
	return from_make ? GM_CLUE_MAKE : GM_CLUE_NONE;
}

void gm_first_error_feed(struct gm_first_error *first, const char *line)
{
	const enum gm_clue clue = clue_of(line);

	if (clue <= first->clue)
		return;
	first->clue = clue;
	(void)snprintf(first->line, sizeof(first->line), "%s", line);
}
