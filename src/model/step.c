#include "gpumod/step.h"

#define ROW(name, id, phase) { id, GM_PHASE_##phase },
static const struct {
	const char *name;
	enum gm_phase phase;
} kinds[] = { GM_STEPS(ROW) };

const char *gm_step_name(enum gm_step_kind kind)
{
	return kinds[kind].name;
}

enum gm_phase gm_step_phase(enum gm_step_kind kind)
{
	return kinds[kind].phase;
}

const char *gm_step_state_name(enum gm_step_state state)
{
	static const char *const names[] = {
		[GM_STEP_IS_PLANNED] = "planned",
		[GM_STEP_IS_BLOCKED] = "blocked",
		[GM_STEP_IS_DONE] = "done",
		[GM_STEP_IS_FAILED] = "failed",
	};

	return names[state];
}

const char *gm_waiting_name(enum gm_waiting waiting)
{
	static const char *const names[] = {
		[GM_WAITING_FOR_REBOOT] = "reboot",
		[GM_WAITING_FOR_KEY_ENROLMENT] = "key-enrolment",
		[GM_WAITING_FOR_BUSY_GPU] = "busy-gpu",
	};

	return names[waiting];
}
