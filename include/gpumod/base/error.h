#pragma once

#include <errno.h>

#include "gpumod/base/macros.h"

/* The exit codes. Scripts depend on them. */
enum gm_exit {
	GM_EXIT_OK = 0,
	GM_EXIT_FAILED = 1,
	GM_EXIT_USAGE = 2,
	GM_EXIT_WAITING = 3,
	GM_EXIT_LOCKED = 4,
};

struct gm_error {
	enum gm_exit exit;
	char message[1024];
	char fix[512]; /* empty when there is no advice */
};

/*
 * Each records a failure and gives back `code`, a negative errno. `err` and `fix` may be NULL.
 * The arguments may point into `err`, so a caller can add context to what a callee said.
 */
int gm_fail_with(struct gm_error *err, enum gm_exit exit, int code, const char *fix,
		 const char *format, ...) GM_PRINTF(5, 6);
#define gm_fail(err, code, ...) gm_fail_with(err, GM_EXIT_FAILED, code, __VA_ARGS__)
#define gm_fail_input(err, code, ...) gm_fail_with(err, GM_EXIT_USAGE, code, __VA_ARGS__)
#define gm_fail_locked(err, code, ...) gm_fail_with(err, GM_EXIT_LOCKED, code, __VA_ARGS__)

/* Records "cannot ACTION PATH: reason" when `code` is negative, and gives it back. */
int gm_fail_path(struct gm_error *err, int code, const char *action, const char *path);

/* errno as a negative number, never 0. */
static inline int gm_errno(void)
{
	return errno > 0 ? -errno : -EIO;
}
