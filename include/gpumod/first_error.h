/* Of all that make prints, the line that best tells why it failed. */
#pragma once

#include "gpumod/base.h"

enum gm_clue {
	GM_CLUE_NONE,
	GM_CLUE_MAKE,	 /* make says which target failed */
	GM_CLUE_TOOL,	 /* a program was not found, which Kbuild often survives */
	GM_CLUE_REFUSAL, /* make or one of the driver's sanity checks gives up, with a reason */
	GM_CLUE_ERROR,	 /* the compiler, the linker or modpost names a fault */
};

struct gm_first_error {
	enum gm_clue clue;
	char line[512];
};

void gm_first_error_feed(struct gm_first_error *first, const char *line);
