#include "gpumod/check.h"

void gm_check_history(struct gm_checker *checker)
{
	(void)checker;
}
