#include "gpumod/sys/errand.h"

static void *run(void *argument)
{
	const struct gm_errand *errand = argument;

	errand->work(&errand->root, errand->context);
	return NULL;
}

void gm_errand_start(struct gm_errand *errand, const struct gm_root *root, bool aside)
{
	/* Neither a pool nor a snapshot may be used by two threads. */
	errand->owner = root->pool;
	errand->root = gm_root_in(root, gm_pool_new());
	errand->running =
		aside && !root->snapshot && pthread_create(&errand->thread, NULL, run, errand) == 0;
	if (!errand->running)
		errand->work(root, errand->context);
}

void gm_errand_end(struct gm_errand *errand)
{
	if (errand->running)
		(void)pthread_join(errand->thread, NULL);
	gm_pool_adopt(errand->owner, &errand->root.pool);
}
