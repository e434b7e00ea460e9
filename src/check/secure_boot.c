#include "gpumod/check.h"

void gm_check_secure_boot(struct gm_checker *checker)
{
	(void)checker;
}
