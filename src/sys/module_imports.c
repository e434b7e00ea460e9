#include "gpumod/sys/module_imports.h"

#include <libkmod.h>

#include "gpumod/sys/lazy.h"

/* clang-format off */
#define IMPORTS_SYMBOLS(X) \
	X(kmod_new) X(kmod_unref) X(kmod_list_next) X(kmod_module_new_from_path) \
	X(kmod_module_unref) X(kmod_module_get_dependency_symbols) \
	X(kmod_module_dependency_symbol_get_symbol) X(kmod_module_dependency_symbols_free_list)
/* clang-format on */
GM_LAZY_LIBRARY(imports_api, "libkmod.so.2", IMPORTS_SYMBOLS)

int gm_module_imports(const struct gm_root *root, const char *path, struct gm_strings *symbols,
		      struct gm_error *err)
{
	const char *const no_configuration[] = { NULL };
	struct kmod_module *module = NULL;
	struct kmod_list *list = NULL;
	const char *host = NULL;
	struct imports_api api;

	GM_TRY(imports_api_load(&api, err));
	GM_TRY(gm_fail_path(err, gm_host_path(root, path, GM_FOLLOW, &host), "read", path));

	struct kmod_ctx *context = api.kmod_new("/", no_configuration);
	int r = context ? api.kmod_module_new_from_path(context, host, &module) : -ENOMEM;
	if (r == 0)
		r = api.kmod_module_get_dependency_symbols(module, &list);
	for (const struct kmod_list *at = list; at; at = api.kmod_list_next(list, at))
		gm_push(root->pool, symbols,
			gm_copy(root->pool, api.kmod_module_dependency_symbol_get_symbol(at)));
	api.kmod_module_dependency_symbols_free_list(list);
	api.kmod_module_unref(module);
	api.kmod_unref(context);
	return r < 0 ? gm_fail_path(err, r, "read the symbols of", path) : 0;
}
