/* Reading on a thread of its own, for files that keep their reader waiting. */
#pragma once

#include <pthread.h>

#include "gpumod/sys/root.h"

typedef void gm_errand_work(const struct gm_root *root, void *context);

/* The caller sets the first two, and leaves alone what `work` writes until the errand has ended. */
struct gm_errand {
	gm_errand_work *work;
	void *context;

	struct gm_pool *owner;
	struct gm_root root;
	pthread_t thread;
	bool running;
};

/* Does the work on the spot unless `aside`, or under a snapshot, or if no thread can be had. */
void gm_errand_start(struct gm_errand *errand, const struct gm_root *root, bool aside);
/* Waits for the work. What it read then belongs to the pool of the root that it was given. */
void gm_errand_end(struct gm_errand *errand);
