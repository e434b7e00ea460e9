#include "gpumod/paths.h"
#include "gpumod/probe.h"

#define SETTINGS_LIMIT (64 * GM_KIB)

int gm_read_settings(const struct gm_root *root, struct gm_settings *settings, struct gm_error *err)
{
	struct gm_bytes content = { "", 0 };
	const int r = gm_read(root, GM_SETTINGS_FILE, SETTINGS_LIMIT, &content);

	if (r == -EFBIG)
		return gm_fail_input(err, r, NULL, "%s is larger than 64 KiB", GM_SETTINGS_FILE);
	/* A user who may not read the settings still gets a status. */
	if (r < 0 && r != -ENOENT && r != -EACCES)
		return gm_fail_input(err, r, NULL, "cannot read %s: %s", GM_SETTINGS_FILE,
				     r == -EINVAL ? "it is not a regular file" : strerror(-r));
	if (strlen(content.data) != content.size)
		return gm_fail_input(err, -EINVAL, "save it as UTF-8", "%s has NUL bytes",
				     GM_SETTINGS_FILE);
	return gm_settings_parse(root->pool, GM_SETTINGS_FILE, content.data, settings, err);
}
