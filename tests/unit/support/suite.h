/* A test file ends with SUITE(test, ...). Each test runs in its own process, with its own pool. */
#pragma once

#include <check.h>

#include "gpumod/base.h"

extern struct gm_pool *pool;

int run_suite(const char *name, const TTest *const *tests, size_t count);

#define SUITE(...)                                                  \
	int main(void)                                              \
	{                                                           \
		const TTest *const tests[] = { __VA_ARGS__ };       \
		return run_suite(__FILE__, tests, GM_COUNT(tests)); \
	}

#define assert_contains(text, part) \
	ck_assert_msg(gm_contains(text, part), "'%s' lacks '%s'", gm_or(text, "(null)"), part)

/* For property tests: the same numbers on every run. */
uint32_t seeded_below(uint32_t limit);
