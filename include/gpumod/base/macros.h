#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define gm_auto(drop) __attribute__((cleanup(drop)))
#define GM_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define GM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define GM_BIT(n) (1U << (unsigned)(n))
#define GM_KIB ((size_t)1 << 10)
#define GM_MIB ((size_t)1 << 20)
#define GM_GIB ((size_t)1 << 30)

/* A NULL-ended list of strings, such as an argv. */
#define GM_LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Returns from the caller when `call` gives a negative errno. */
#define GM_TRY(call)                   \
	do {                           \
		int tried_ = (call);   \
		if (tried_ < 0)        \
			return tried_; \
	} while (0)

/* Defines `name` as the text of a file of the source tree. */
#define GM_EMBED(name, path)                                                        \
	__asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n" \
		".popsection");                                                     \
	extern const char name[] __attribute__((visibility("hidden")))

/* Zero is "unknown", so a fact that nobody could read never looks like an answer. */
enum gm_tri {
	GM_UNKNOWN,
	GM_NO,
	GM_YES,
};

static inline enum gm_tri gm_tri_of(bool known_value)
{
	return known_value ? GM_YES : GM_NO;
}
