#include "gpumod/check.h"

void gm_check_initramfs(struct gm_checker *checker)
{
	(void)checker;
}
