/* Lists of strings. */
#include <stdlib.h>

#include "gpumod/base/text.h"

struct gm_strings gm_split(struct gm_pool *pool, const char *text, const char *separators)
{
	struct gm_strings pieces = { 0 };

	while (text && *(text += strspn(text, separators))) {
		size_t size = strcspn(text, separators);

		gm_push(pool, &pieces, gm_copy_n(pool, text, size));
		text += size;
	}
	return pieces;
}

struct gm_strings gm_lines(struct gm_pool *pool, const char *text)
{
	struct gm_strings lines = { 0 };

	for (char *line = gm_copy(pool, text); line && *line;)
		gm_push(pool, &lines, strsep(&line, "\n"));
	return lines;
}

char *gm_join(struct gm_pool *pool, const struct gm_strings *strings, const char *separator)
{
	struct gm_buffer joined = { 0 };

	gm_append_bytes(pool, &joined, "", 0);
	gm_each(text, strings)
		gm_append(pool, &joined, "%s%s", text == strings->at ? "" : separator, *text);
	return joined.data;
}

bool gm_strings_have(const struct gm_strings *strings, const char *text)
{
	gm_each(other, strings)
		if (gm_equal(*other, text))
			return true;
	return false;
}

void gm_strings_add_once(struct gm_pool *pool, struct gm_strings *strings, const char *text)
{
	if (!gm_strings_have(strings, text))
		gm_push(pool, strings, text);
}

void gm_strings_add_list(struct gm_pool *pool, struct gm_strings *strings, const char *const *list)
{
	for (; list && *list; list++)
		gm_push(pool, strings, *list);
}

static int by_bytes(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void gm_strings_sort(struct gm_strings *strings)
{
	if (strings->count > 1)
		qsort(strings->at, strings->count, sizeof(*strings->at), by_bytes);
}

const char *const *gm_strings_list(struct gm_pool *pool, const struct gm_strings *strings)
{
	const char **list = gm_alloc(pool, (strings->count + 1) * sizeof(*list));

	for (size_t i = 0; i < strings->count; i++)
		list[i] = strings->at[i];
	return list;
}
