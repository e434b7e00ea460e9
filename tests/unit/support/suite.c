#include "suite.h"

#include <stdlib.h>

struct gm_pool *pool;

static void make_pool(void)
{
	pool = gm_pool_new();
}

static void drop_pool(void)
{
	gm_pool_drop(&pool);
}

uint32_t seeded_below(uint32_t limit)
{
	static uint64_t state = 0x9e3779b97f4a7c15;

	state = state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(state >> 33) % limit;
}

int run_suite(const char *name, const TTest *const *tests, size_t count)
{
	Suite *suite = suite_create(name);
	TCase *all = tcase_create("all");

	tcase_add_checked_fixture(all, make_pool, drop_pool);
	tcase_set_timeout(all, 120);
	for (size_t i = 0; i < count; i++)
		tcase_add_test(all, tests[i]);
	suite_add_tcase(suite, all);

	SRunner *runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	const int failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
