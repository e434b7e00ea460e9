/* Real programs, on this machine and inside a scratch root. Running them inside needs root. */
#pragma once

#include "scratch.h"

/* Runs a program of this machine, which must succeed, and gives its output. */
const char *run_here(const char *const *argv);
/* The path of a scratch root's file, for run_here(). */
const char *outside(const struct gm_root *root, const char *path);

/* Copies a program of this machine into the root, with its libraries. */
void put_program(const struct gm_root *root, const char *name);
void put_script(const struct gm_root *root, const char *path, const char *commands);

/* Each is a list of words, or NULL. `info` holds key=value pairs, with + for a space. */
struct module_spec {
	const char *exports, *imports, *info;
};

/* Assembles an object that kmod takes for a module. */
void put_module(const struct gm_root *root, const char *path, struct module_spec spec);
