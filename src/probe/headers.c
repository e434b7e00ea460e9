/* A kernel's headers, judged by what they hold and not by their folder's name. */
#include "driver.h"

#define UTS_HEADER "include/generated/utsrelease.h"

static const char *release_of(const struct gm_root *root, const char *folder)
{
	const char *header = gm_read_text(root, gm_path(root->pool, folder, UTS_HEADER));

	return gm_field_unquoted(root->pool, header, "#define UTS_RELEASE");
}

static struct gm_headers judge(const struct gm_root *root, const char *folder, const char *release)
{
	struct gm_pool *pool = root->pool;
	struct gm_headers headers = { .state = GM_HEADERS_MISMATCH, .path = folder };
	const char *theirs = release_of(root, folder);
	struct gm_bytes unused;
	struct gm_stat symbols;

	if (!theirs && gm_read(root, gm_path(pool, folder, UTS_HEADER), GM_KIB, &unused) == -EACCES)
		headers.state = GM_HEADERS_UNKNOWN;
	else if (!theirs)
		headers.problem =
			gm_format(pool, "%s has no " UTS_HEADER " that names a kernel", folder);
	else if (!gm_equal(theirs, release))
		headers.problem =
			gm_format(pool, "%s is for kernel %s, by its UTS_RELEASE", folder, theirs);
	else if (gm_stat(root, gm_path(pool, folder, "Module.symvers"), &symbols) < 0)
		headers.problem = gm_format(pool, "%s has no Module.symvers", folder);
	else
		headers.state = GM_HEADERS_MATCH;
	return headers;
}

static bool holds_anything(const struct gm_root *root, const char *folder)
{
	struct gm_strings names;
	const int r = gm_list(root, folder, &names);

	return r == -EACCES || names.count > 0;
}

/* Where `build` leads nowhere, the headers may still be in one of the distributions' places. */
static struct gm_headers search(const struct gm_root *root, const char *release)
{
	static const char *const patterns[] = { "/usr/src/linux-*", "/usr/src/kernels/*",
						"/usr/src/linux-*-obj/*/*",
						"/lib/modules/*/build" };
	struct gm_strings others = { 0 };

	for (size_t i = 0; i < GM_COUNT(patterns); i++) {
		const struct gm_strings folders = gm_glob(root, patterns[i]);

		gm_each(folder, &folders) {
			const char *theirs = release_of(root, *folder);

			if (gm_equal(theirs, release))
				return judge(root, *folder, release);
			if (theirs)
				gm_strings_add_once(root->pool, &others, theirs);
		}
	}
	if (others.count == 0)
		return (struct gm_headers){ .state = GM_HEADERS_MISSING };
	return (struct gm_headers){
		.state = GM_HEADERS_MISMATCH,
		.problem = gm_format(root->pool, "only the headers of %s are installed",
				     gm_join(root->pool, &others, ", ")),
	};
}

void gm_probe_headers(const struct gm_root *root, struct gm_kernel *kernel)
{
	const char *build = gm_path(root->pool, kernel->folder, "build");

	kernel->headers = holds_anything(root, build) ? judge(root, build, kernel->release)
						      : search(root, kernel->release);
}
