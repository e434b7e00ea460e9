#include "gpumod/check.h"

void gm_check_nouveau(struct gm_checker *checker)
{
	(void)checker;
}
