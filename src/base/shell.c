#include "gpumod/base/shell.h"

static const char *unquoted(struct gm_pool *pool, const char *word)
{
	switch (*word) {
	case '"':
		return gm_copy_n(pool, word + 1, strcspn(word + 1, "\"\n"));
	case '\'':
		return gm_copy_n(pool, word + 1, strcspn(word + 1, "'\n"));
	case '(':
		return gm_copy_n(pool, word + 1, strcspn(word + 1, ")\n"));
	default:
		return gm_copy_n(pool, word, strcspn(word, " \t\r\n"));
	}
}

const char *gm_shell_value(struct gm_pool *pool, const char *text, const char *name)
{
	const char *last = NULL;

	for (const char *line = gm_or(text, ""); *(line += strspn(line, " \t\n"));
	     line += strcspn(line, "\n"))
		last = gm_or(gm_after(gm_after(line, name), "="), last);
	return last ? unquoted(pool, last) : NULL;
}
