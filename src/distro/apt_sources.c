#include "apt_sources.h"

#include "gpumod/version.h"

#define FIRST_DEBIAN_WITH_FIRMWARE_COMPONENT 12

/* One list of packages that apt is set to download. */
struct target {
	const char *file; /* that asks for it */
	uint64_t entry;	  /* the line, or in a .sources file the paragraph */
	const char *uri, *suite, *component;
	bool downloaded;
};
GM_VECTOR(targets, struct target);

static struct targets parse_targets(const struct gm_root *root, const char *text)
{
	const struct gm_strings lines = gm_split(root->pool, text, "\n");
	struct targets targets = { 0 };

	gm_each(line, &lines) {
		const struct gm_strings fields = gm_split(root->pool, *line, "\t");
		const char *colon = fields.count == 5 ? strrchr(fields.at[0], ':') : NULL;
		struct target target = { 0 };

		if (!colon || !gm_parse_number(colon + 1, 10, &target.entry))
			continue;
		target.file = gm_copy_n(root->pool, fields.at[0], (size_t)(colon - fields.at[0]));
		target.uri = fields.at[1];
		target.suite = fields.at[2];
		target.component = fields.at[3];
		/* It may be kept compressed. */
		target.downloaded =
			gm_glob(root, gm_format(root->pool, "%s*", fields.at[4])).count > 0;
		gm_push(root->pool, &targets, target);
	}
	return targets;
}

static const char *needed_components(const struct gm_system *system)
{
	const unsigned major = gm_version_field(system->version, 0);

	if (system->family == GM_FAMILY_UBUNTU)
		return "main restricted";
	if (major && major < FIRST_DEBIAN_WITH_FIRMWARE_COMPONENT && gm_equal(system->id, "debian"))
		return "main contrib non-free";
	return "main contrib non-free non-free-firmware";
}

static bool is_nvidia_drivers(const struct target *target)
{
	return gm_contains(target->uri, "/compute/cuda/") ||
	       gm_contains(target->uri, "/var/cuda-repo-") ||
	       gm_contains(target->uri, "/var/nvidia-driver-local-repo-");
}

/* apt skips empty lists, and others' sources may be dead, so one list of each kind will do. */
static bool lacks_lists(const struct targets *targets, const struct gm_strings *components)
{
	gm_each(target, targets) {
		bool covered = !is_nvidia_drivers(target) &&
			       !gm_strings_have(components, target->component);

		gm_each(other, targets)
			covered |=
				other->downloaded && gm_equal(other->component, target->component);
		if (!covered)
			return true;
	}
	return false;
}

/* The distribution's own entry, as opposed to its updates or someone else's packages. */
static const struct target *base_entry(const struct targets *targets,
				       const struct gm_system *system)
{
	const struct target *best = NULL;
	int best_score = -1;

	gm_each(target, targets) {
		const char *archive = system->family == GM_FAMILY_UBUNTU ? "/ubuntu" : "/debian";
		const int score = 4 * (gm_contains(target->uri, archive) &&
				       !gm_contains(target->uri, "ppa.")) +
				  2 * gm_equal(target->suite, system->codename) +
				  !gm_contains(target->suite, "-");

		if (gm_equal(target->component, "main") && score > best_score) {
			best = target;
			best_score = score;
		}
	}
	return best;
}

static bool is_on(const struct targets *targets, const char *suite, const char *component)
{
	gm_each(target, targets)
		if (gm_equal(target->suite, suite) && gm_equal(target->component, component))
			return true;
	return false;
}

/* apt refuses two lines for one archive unless their options agree. */
static const char *line_up_to_components(const struct gm_root *root, const struct target *base)
{
	const struct gm_strings lines = gm_lines(root->pool, gm_read_text(root, base->file));
	const char *line = base->entry - 1 < lines.count ? lines.at[base->entry - 1] : "";
	const struct gm_strings words = gm_split(root->pool, line, " \t\r");

	for (size_t count = 3; count <= words.count; count++)
		if (gm_equal(words.at[count - 1], base->suite))
			return gm_join(root->pool, &(struct gm_strings){ words.at, count, count },
				       " ");
	return gm_format(root->pool, "deb %s %s", base->uri, base->suite);
}

static const char *components_of_entry(struct gm_pool *pool, const struct targets *targets,
				       const struct target *base)
{
	struct gm_strings components = { 0 };

	gm_each(target, targets)
		if (gm_equal(target->file, base->file) && target->entry == base->entry)
			gm_strings_add_once(pool, &components, target->component);
	return gm_join(pool, &components, " ");
}

static const char *advice(const struct gm_root *root, const struct gm_system *system,
			  const struct targets *targets, const struct gm_strings *components)
{
	const struct target *base = base_entry(targets, system);
	struct gm_strings off = { 0 };

	gm_each(target, targets)
		if (is_nvidia_drivers(target))
			return NULL;
	if (!base)
		return gm_format(root->pool,
				 "add the distribution's archive to /etc/apt/sources.list, with "
				 "the components %s",
				 needed_components(system));
	gm_each(component, components)
		if (!is_on(targets, base->suite, *component))
			gm_push(root->pool, &off, *component);
	if (off.count == 0)
		return NULL;
	if (gm_ends_with(base->file, ".sources"))
		return gm_format(
			root->pool, "in %s, give the entry for %s this line: Components: %s %s",
			base->file, base->suite, components_of_entry(root->pool, targets, base),
			gm_join(root->pool, &off, " "));
	return gm_format(root->pool, "add this line to %s: %s %s", base->file,
			 line_up_to_components(root, base), gm_join(root->pool, &off, " "));
}

void gm_apt_judge_sources(const struct gm_root *root, const struct gm_system *system,
			  const char *text, struct gm_catalog *catalog)
{
	const struct targets targets = parse_targets(root, text);
	const struct gm_strings components = gm_split(root->pool, needed_components(system), " ");

	catalog->state = lacks_lists(&targets, &components) ? GM_CATALOG_NO_LISTS : GM_CATALOG_READ;
	catalog->missing_repository = advice(root, system, &targets, &components);
}
