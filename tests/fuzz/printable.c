#include "gpumod/base.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	gm_auto(gm_pool_drop) struct gm_pool *pool = gm_pool_new();
	const char *text = gm_copy_n(pool, (const char *)data, size);
	const char *safe = gm_printable(pool, text);

	(void)gm_shell_word(pool, text);
	for (const char *at = safe; *at; at++)
		if ((unsigned char)*at < ' ' || *at == 0x7f)
			__builtin_trap();
	if (!gm_equal(gm_printable(pool, safe), safe))
		__builtin_trap();
	return 0;
}
