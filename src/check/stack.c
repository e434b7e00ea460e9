#include "gpumod/check.h"

void gm_check_stack(struct gm_checker *checker)
{
	(void)checker;
}
