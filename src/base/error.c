#include "gpumod/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int gm_fail_with(struct gm_error *err, enum gm_exit exit, int code, const char *fix,
		 const char *format, ...)
{
	if (!err)
		return code;

	struct gm_error fresh = { .exit = exit };
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(fresh.message, sizeof(fresh.message), format, arguments);
	va_end(arguments);
	(void)snprintf(fresh.fix, sizeof(fresh.fix), "%s", fix ? fix : "");
	*err = fresh;
	return code;
}

int gm_fail_path(struct gm_error *err, int code, const char *action, const char *path)
{
	if (code >= 0)
		return code;
	return gm_fail(err, code, code == -ENOSPC ? "free some space there, and try again" : NULL,
		       "cannot %s %s: %s", action, path, strerror(-code));
}
