/* GRUB's menu: finding grub.cfg, and following its default through the submenus. */
#include "grub.h"

struct walk {
	struct gm_grub grub;
	const char *reboot_program;
	struct gm_menu *menu;
};

/* A default is a path of titles, ids or indexes with > between them. >> is a literal >. */
static const char *take_step(struct gm_pool *pool, const char **path)
{
	struct gm_buffer step = { 0 };
	const char *at = *path;

	for (; *at && (*at != '>' || *++at == '>'); at++)
		gm_append_bytes(pool, &step, at, 1);
	*path = at;
	return gm_buffer_text(&step);
}

static const char *step_to(struct gm_pool *pool, const struct gm_grub_entry *entry)
{
	struct gm_buffer step = { 0 };

	for (const char *at = gm_or(entry->id, entry->title); *at; at++)
		gm_append_bytes(pool, &step, *at == '>' ? ">>" : at, *at == '>' ? 2 : 1);
	return gm_buffer_text(&step);
}

/* GRUB falls back on the first entry. */
static const struct gm_grub_entry *entry_at(const struct gm_grub_entries *entries, const char *step)
{
	uint64_t index = 0;

	gm_each(entry, entries)
		if (gm_equal(entry->id, step) || gm_equal(entry->title, step))
			return entry;
	if (gm_parse_number(step, 10, &index) && index < entries->count)
		return &entries->at[index];
	return entries->at;
}

static void add_item(struct walk *walk, const struct gm_grub_entry *entry, const char *path)
{
	struct gm_pool *pool = walk->grub.root->pool;
	struct gm_menu_item item = walk->grub.outcome.item;

	item.version = entry->version;
	item.command = gm_format(pool, "%s %s", walk->reboot_program, gm_shell_word(pool, path));
	gm_push(pool, &walk->menu->items, item);
}

/* `wanted` is what remains of the default, or NULL in a submenu that it does not lead through. */
static void walk_entries(struct walk *walk, const char *parents, const char *wanted)
{
	struct gm_grub *grub = &walk->grub;
	struct gm_pool *pool = grub->root->pool;
	const struct gm_grub_entries entries = grub->outcome.entries;
	const struct gm_grub_entry *chosen =
		wanted ? entry_at(&entries, take_step(pool, &wanted)) : NULL;
	const size_t own_variables = grub->variables.count;

	grub->depth++;
	gm_each(entry, &entries) {
		const char *path = gm_format(pool, "%s%s", parents, step_to(pool, entry));

		if (!gm_grub_spend(grub, strlen(path)))
			break;
		grub->scope = grub->variables.count = own_variables;
		grub->outcome = (struct gm_grub_outcome){ 0 };
		gm_grub_run(grub, entry->body);
		if (entry == chosen)
			walk->menu->next = walk->menu->items.count;
		if (entry->is_submenu && grub->outcome.entries.count > 0)
			walk_entries(walk, gm_format(pool, "%s>", path),
				     entry == chosen ? wanted : NULL);
		else
			add_item(walk, entry, path);
	}
	grub->depth--;
}

static void start(struct gm_grub *grub, const char *folder)
{
	gm_grub_set(grub, "prefix", folder);
	gm_grub_set(grub, "config_directory", folder);
	gm_grub_set(grub, "grub_platform",
		    gm_exists(grub->root, "/sys/firmware/efi") ? "efi" : "pc");
	gm_grub_set(grub, "feature_menuentry_id", "y");
	gm_grub_set(grub, "menuentry_id_option", "--id");
	gm_grub_set(grub, "?", "0");
	/* grub-mkconfig always has this done; a shorter script is taken to mean the same. */
	gm_grub_load_environment(grub, NULL, NULL);
}

int gm_grub_menu_of(const struct gm_root *root, const char *folder, const char *script,
		    struct gm_menu *menu)
{
	const bool is_grub2 = !gm_equal(folder, "/boot/grub") && gm_is_folder(root, "/boot/grub2");
	struct walk walk = { .grub.root = root,
			     .reboot_program = is_grub2 ? "grub2-reboot" : "grub-reboot",
			     .menu = menu };
	struct gm_grub *grub = &walk.grub;

	start(grub, folder);
	gm_grub_run(grub, script);

	const char *once = gm_grub_get(grub, "next_entry");
	walk_entries(&walk, "", *once ? once : gm_grub_get(grub, "default"));
	if (grub->uses_bls)
		menu->loader = GM_LOADER_GRUB_BLS;
	GM_TRY(grub->failure);
	return menu->items.count > 0 ? 0 : -ENOENT;
}

static int read_menu(const struct gm_root *root, const char *config, struct gm_menu *menu)
{
	struct gm_bytes script = { 0 };
	const int code = gm_read(root, config, GM_MENU_FILE_LIMIT, &script);

	if (code == -ENOENT || code == -ENOTDIR)
		return -ENOENT;
	*menu = (struct gm_menu){ .loader = GM_LOADER_GRUB };
	GM_TRY(code);
	return gm_grub_menu_of(root, gm_dir_name(root->pool, config), script.data, menu);
}

static int first_menu(const struct gm_root *root, const char *const *configs, struct gm_menu *menu)
{
	int code = -ENOENT;

	for (; *configs && code == -ENOENT; configs++)
		code = read_menu(root, *configs, menu);
	return code;
}

int gm_grub_menu(const struct gm_root *root, struct gm_menu *menu)
{
	int code = first_menu(root, GM_LIST("/boot/grub/grub.cfg", "/boot/grub2/grub.cfg"), menu);

	for (const char *const *mount = GM_EFI_MOUNTS; *mount && code == -ENOENT; mount++) {
		const struct gm_strings configs =
			gm_glob(root, gm_path(root->pool, *mount, "EFI/*/grub.cfg"));

		code = first_menu(root, gm_strings_list(root->pool, &configs), menu);
	}
	return code;
}
