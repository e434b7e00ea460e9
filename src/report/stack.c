#include "gpumod/report.h"

void gm_stack_text(struct gm_pool *pool, const struct gm_facts *facts, struct gm_buffer *text)
{
	(void)pool;
	(void)facts;
	(void)text;
}

void gm_stack_json(struct gm_pool *pool, const struct gm_facts *facts, struct gm_json *status)
{
	(void)pool;
	(void)facts;
	(void)status;
}
