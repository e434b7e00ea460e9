#include "gpumod/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

void gm_append_bytes(struct gm_pool *pool, struct gm_buffer *buffer, const void *data, size_t size)
{
	if (!buffer->data || buffer->size + size >= buffer->capacity) {
		buffer->capacity = 2 * buffer->size + size + 1;
		buffer->data = gm_resize(pool, buffer->data, buffer->capacity);
	}
	if (size > 0)
		memcpy(buffer->data + buffer->size, data, size);
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
}

void gm_append(struct gm_pool *pool, struct gm_buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	const char *text = gm_vformat(pool, format, arguments);
	va_end(arguments);
	gm_append_bytes(pool, buffer, text, strlen(text));
}

const char *gm_buffer_text(const struct gm_buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

char *gm_vformat(struct gm_pool *pool, const char *format, va_list arguments)
{
	char *made = NULL;

	if (vasprintf(&made, format, arguments) < 0)
		abort();
	char *text = gm_copy_n(pool, made, strlen(made));
	free(made);
	return text;
}

char *gm_format(struct gm_pool *pool, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = gm_vformat(pool, format, arguments);
	va_end(arguments);
	return text;
}

char *gm_copy_n(struct gm_pool *pool, const char *text, size_t size)
{
	char *copy = gm_resize(pool, NULL, size + 1);

	if (size > 0)
		memcpy(copy, text, size);
	copy[size] = '\0';
	return copy;
}

char *gm_copy(struct gm_pool *pool, const char *text)
{
	return text ? gm_copy_n(pool, text, strlen(text)) : NULL;
}

char *gm_trim(struct gm_pool *pool, const char *text)
{
	if (!text)
		return NULL;
	while (isspace((unsigned char)*text))
		text++;

	size_t size = strlen(text);
	while (size > 0 && isspace((unsigned char)text[size - 1]))
		size--;
	return gm_copy_n(pool, text, size);
}

bool gm_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *gm_after(const char *text, const char *prefix)
{
	size_t size = strlen(prefix);

	return text && strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

bool gm_starts_with(const char *text, const char *prefix)
{
	return gm_after(text, prefix) != NULL;
}

bool gm_ends_with(const char *text, const char *suffix)
{
	return text && strlen(text) >= strlen(suffix) &&
	       strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

bool gm_contains(const char *text, const char *part)
{
	return text && strstr(text, part);
}

bool gm_parse_number(const char *text, int base, uint64_t *number)
{
	char *end = NULL;

	if (!text || !isxdigit((unsigned char)*text))
		return false;
	errno = 0;
	uint64_t value = strtoull(text, &end, base);
	if (errno != 0 || *end != '\0')
		return false;
	*number = value;
	return true;
}

const char *gm_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *gm_dir_name(struct gm_pool *pool, const char *path)
{
	const char *slash = strrchr(path, '/');

	if (!slash)
		return gm_copy(pool, ".");
	return gm_copy_n(pool, path, slash == path ? 1 : (size_t)(slash - path));
}

char *gm_path(struct gm_pool *pool, const char *dir, const char *name)
{
	return gm_format(pool, "%s%s%s", dir, gm_ends_with(dir, "/") ? "" : "/", name);
}
