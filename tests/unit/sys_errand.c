#include "gpumod/sys/errand.h"
#include "support/scratch.h"

struct reading {
	const char *text;
	pthread_t reader;
};

static void read_file(const struct gm_root *root, void *context)
{
	*(struct reading *)context =
		(struct reading){ gm_read_text(root, "/file"), pthread_self() };
}

START_TEST(what_an_errand_read_outlives_it)
{
	const struct gm_root root = scratch_root();

	put_file(&root, "/file", "content");
	for (int aside = 0; aside <= 1; aside++) {
		struct reading reading = { 0 };
		struct gm_errand errand = { .work = read_file, .context = &reading };

		gm_errand_start(&errand, &root, aside);
		gm_errand_end(&errand);
		ck_assert_str_eq(reading.text, "content");
		ck_assert_int_eq(!pthread_equal(reading.reader, pthread_self()), aside);
	}
}
END_TEST

SUITE(what_an_errand_read_outlives_it)
