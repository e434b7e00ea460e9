#include "gpumod/check.h"

void gm_check_blocked(struct gm_checker *checker)
{
	(void)checker;
}
