/* Growable arrays in a pool. A zeroed vector is empty; a push may move the items. */
#pragma once

#include "gpumod/base/pool.h"

#define GM_VECTOR(name, type)    \
	struct name {            \
		type *at;        \
		size_t count;    \
		size_t capacity; \
	}

void *gm_vector_grow(struct gm_pool *pool, void *items, size_t count, size_t *capacity,
		     size_t item_size) __attribute__((returns_nonnull));

/* The item is the last argument, so that it can be a compound literal. */
#define gm_push(pool, vector, ...)                                                          \
	do {                                                                                \
		__typeof__(vector) into_ = (vector);                                        \
		__typeof__(*into_->at) item_ = __VA_ARGS__;                                 \
		into_->at = gm_vector_grow(pool, into_->at, into_->count, &into_->capacity, \
					   sizeof(item_));                                  \
		into_->at[into_->count++] = item_;                                          \
	} while (0)

/* `item` points at each element in turn. */
#define gm_each(item, vector)                                  \
	for (__typeof__((vector)->at[0]) *item = (vector)->at; \
	     item && item < (vector)->at + (vector)->count; item++)

#define gm_last(vector) (&(vector)->at[(vector)->count - 1])

GM_VECTOR(gm_strings, const char *);
