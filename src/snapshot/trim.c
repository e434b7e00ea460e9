/* Of files that are big, private or NVIDIA's, a report holds only the lines that status needs. */
#include <fnmatch.h>

#include "gpumod/fields.h"
#include "gpumod/first_error.h"
#include "gpumod/mounts.h"
#include "gpumod/snapshot.h"

struct trimming {
	struct gm_pool *pool;
	const struct gm_facts *facts;
	const char *text;
	const char *pattern; /* of the file's rule */
	struct gm_buffer kept;
};

static bool matches(const char *pattern, const char *text)
{
	return text && fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static void keep(struct trimming *trimming, const char *line, size_t size)
{
	gm_append(trimming->pool, &trimming->kept, "%.*s\n", (int)size, line);
}

static void keep_lines(struct trimming *trimming)
{
	const struct gm_strings lines = gm_lines(trimming->pool, trimming->text);
	const struct gm_strings parts = gm_split(trimming->pool, trimming->pattern, "|");

	gm_each(line, &lines)
		gm_each(part, &parts)
			if (gm_contains(*line, *part)) {
				keep(trimming, *line, strlen(*line));
				break;
			}
}

static void keep_first_line(struct trimming *trimming)
{
	keep(trimming, trimming->text, strcspn(trimming->text, "\n"));
}

static void keep_first_error(struct trimming *trimming)
{
	const struct gm_strings lines = gm_lines(trimming->pool, trimming->text);
	struct gm_first_error first = { 0 };

	keep_first_line(trimming);
	gm_each(line, &lines)
		gm_first_error_feed(&first, *line);
	gm_each(line, &lines)
		if (first.clue != GM_CLUE_NONE && gm_starts_with(*line, first.line)) {
			keep(trimming, *line, strlen(*line));
			break;
		}
}

/* The rest of a line of /proc/modules gives away where the kernel is in memory. */
static void keep_loaded(struct trimming *trimming)
{
	const struct gm_strings lines = gm_lines(trimming->pool, trimming->text);

	gm_each(line, &lines)
		if (matches(trimming->pattern, *line))
			keep(trimming, *line, strcspn(*line, " ") + 1);
}

static void keep_packages(struct trimming *trimming)
{
	const struct gm_dpkg_entries packages =
		gm_dpkg_status_parse(trimming->pool, trimming->text, trimming->pattern);

	gm_each(package, &packages)
		gm_append(trimming->pool, &trimming->kept,
			  "Package: %s\nStatus: install ok installed\nVersion: %s\n\n",
			  package->name, gm_or(package->version, ""));
}

static void keep_keys(struct trimming *trimming)
{
	const struct gm_kernel_keys keys = gm_kernel_keys_parse(trimming->pool, trimming->text);

	gm_each(key, &keys)
		gm_append(trimming->pool, &trimming->kept,
			  "0 I------ 1 perm 0 0 0 asymmetri %s: %s: X509.rsa\n", key->name,
			  key->id);
}

static bool is_needed_module(const struct trimming *trimming, const char *name)
{
	gm_each(kernel, &trimming->facts->kernels)
		for (enum gm_module_kind kind = 0; name && kind < GM_MODULE_KINDS; kind++)
			gm_each(needed, &kernel->modules[kind].depends)
				if (gm_equal(gm_module_canonical(trimming->pool, *needed), name))
					return true;
	return matches("@(nvidia*|nouveau|nova_core)", name);
}

/* The first line stays, since an empty index counts as none. */
static void keep_modules(struct trimming *trimming)
{
	const struct gm_strings lines = gm_lines(trimming->pool, trimming->text);

	gm_each(line, &lines) {
		const char *file = gm_copy_n(trimming->pool, *line, strcspn(*line, ":"));

		if (line == lines.at ||
		    is_needed_module(trimming, gm_module_in_file(trimming->pool, file)))
			keep(trimming, *line, strlen(file) + gm_contains(*line, ":"));
	}
}

/* Devices and options can name servers and passwords, and status needs neither. */
static void keep_mounts(struct trimming *trimming)
{
	const bool info = gm_equal(trimming->pattern, "mountinfo");

	for (const char *const *folder = GM_LIST("/", "/boot"); *folder; folder++) {
		const struct gm_mount mount = (info ? gm_mountinfo_find : gm_fstab_find)(
			trimming->pool, trimming->text, *folder);

		if (mount.device)
			gm_append(trimming->pool, &trimming->kept,
				  info ? "0 0 0:0 / %s rw - %s disk\n" : "disk %s %s\n", *folder,
				  mount.type);
	}
}

/* The first rule that matches counts. Other files are small settings, and stay whole. */
static const struct {
	const char *files;
	void (*trim)(struct trimming *trimming);
	const char *pattern;
} rules[] = {
	{ "*/@(modprobe.d|modules-load.d|depmod.d)/*", NULL, NULL }, /* evidence counts lines */
	{ "/proc/driver/nvidia/gpus/*/information", keep_lines, "Model:|Device Minor:" },
	{ "/proc/driver/*", NULL, NULL },
	{ "/var/lib/dpkg/status", keep_packages, "*@(nvidia|libcuda|headers)*" },
	{ "*/modules.@(dep|builtin)", keep_modules, NULL },
	{ "*/make.log", keep_first_error, NULL },
	{ "/var/lib/nvidia/log", keep_first_line, NULL },
	{ "/var/log/fabricmanager.log", keep_lines, "Fabric Manager version " },
	{ "@(/boot/config-*|*/?(.)config|*/auto.conf|*/autoconf.h)", keep_lines,
	  "CONFIG_CC_VERSION_TEXT|CONFIG_MODULE_SIG_FORCE" },
	{ "*/generated/@(compile|utsrelease).h", keep_lines, "LINUX_COMPILER|UTS_RELEASE" },
	{ "*.h", keep_lines, "_MAJOR|_MINOR|_PATCH|_VERSION|CUDA_AWARE" },
	{ "*/@(Kbuild|version.mk)", keep_lines, "NV_VERSION_STRING|NVIDIA_VERSION" },
	{ "*.c", keep_lines, "MODULE_LICENSE" },
	{ "*/dkms.conf", keep_lines, "PACKAGE_NAME=|DEST_MODULE_NAME[0]|PATCH" },
	{ "*/METADATA", keep_lines, "Requires-Dist: nvidia-" },
	{ "*/pyvenv.cfg", keep_lines, "include-system-site-packages" },
	{ "*/os-release", keep_lines, "ID=|ID_LIKE=|VERSION_CODENAME=" },
	{ "@(/etc/fstab|/proc/mounts)", keep_mounts, "fstab" },
	{ "/proc/self/mountinfo", keep_mounts, "mountinfo" },
	{ "/proc/modules", keep_loaded, "@(nvidia*|nouveau|nova_core) *" },
	{ "/proc/keys", keep_keys, NULL },
	{ "/proc/*/comm", keep_lines, "nvidia-|nv-" },
};

static void trim_file(struct gm_snapshot *snapshot, const struct gm_facts *facts,
		      struct gm_entry *file)
{
	gm_auto(gm_pool_drop) struct gm_pool *scratch = gm_pool_new();
	struct trimming trimming = { scratch, facts, .text = file->content.data };
	size_t i = 0;

	while (i < GM_COUNT(rules) && !matches(rules[i].files, file->read_as))
		i++;
	if (i == GM_COUNT(rules) || !rules[i].trim || file->content.size == 0)
		return;
	trimming.pattern = rules[i].pattern;
	rules[i].trim(&trimming);
	/* A file without content is still an entry, and reads as empty. */
	file->content = (struct gm_bytes){ gm_copy(snapshot->pool, trimming.kept.data),
					   trimming.kept.size };
}

static void trim_below(struct gm_snapshot *snapshot, const struct gm_facts *facts,
		       struct gm_entry *entry)
{
	if (entry->content.data)
		trim_file(snapshot, facts, entry);
	gm_each(child, &entry->children)
		trim_below(snapshot, facts, *child);
}

void gm_snapshot_trim(struct gm_snapshot *snapshot, const struct gm_facts *facts)
{
	trim_below(snapshot, facts, &snapshot->top);
}
