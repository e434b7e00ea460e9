/*
 * Sections that are read piece by piece. Finding one takes three reads, whereas loading libelf
 * would cost a healthy machine with NCCL more than the whole rest of the stack does.
 */
#include <elf.h>
#include <unistd.h>

#include "gpumod/sys/answer.h"
#include "gpumod/sys/elf.h"
#include "gpumod/sys/snapshot.h"

#define SECTION_LIMIT 256
#define RODATA_LIMIT (8 * GM_MIB)
#define STRING_LIMIT 128
#define FATBIN_MAGIC 0xba55ed50
#define FATBIN_PTX 1
#define FATBIN_ENTRY_LIMIT 512 /* each source file repeats the same few targets */

struct span {
	uint64_t at, end;
};

/* .nv_fatbin has a container for each source file, and that an entry for each target. */
struct fatbin_container {
	uint32_t magic;
	uint16_t : 16, header_size;
	uint64_t size;
};

struct fatbin_entry {
	uint16_t kind, : 16;
	uint32_t header_size;
	uint64_t size;
	uint32_t : 32, : 32, : 32;
	uint32_t compute_capability;
};

static bool read_at(int fd, uint64_t offset, void *into, size_t size)
{
	return offset <= INT64_MAX && pread(fd, into, size, (off_t)offset) == (ssize_t)size;
}

/* Empty where there is no such section. */
static struct span find_section(int fd, const char *name)
{
	const struct span none = { 0 };
	Elf64_Shdr sections[SECTION_LIMIT];
	char names[4 * GM_KIB];
	Elf64_Ehdr header;

	if (!read_at(fd, 0, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_shnum > SECTION_LIMIT ||
	    header.e_shstrndx >= header.e_shnum ||
	    !read_at(fd, header.e_shoff, sections, header.e_shnum * sizeof(*sections)))
		return none;

	const Elf64_Shdr *table = &sections[header.e_shstrndx];
	if (table->sh_size >= sizeof(names) ||
	    !read_at(fd, table->sh_offset, names, table->sh_size))
		return none;
	names[table->sh_size] = '\0';
	for (const Elf64_Shdr *section = sections; section < sections + header.e_shnum; section++)
		if (section->sh_name < table->sh_size && gm_equal(names + section->sh_name, name))
			return (struct span){ section->sh_offset,
					      section->sh_offset + section->sh_size };
	return none;
}

static const char *find_string(const struct gm_root *root, const char *path, const char *marker)
{
	gm_auto(gm_close) int fd = gm_open(root, path);
	const struct span rodata = find_section(fd, ".rodata");
	char chunk[16 * GM_KIB];

	/* Chunks overlap, so that one of them has the whole string. */
	for (uint64_t at = rodata.at; at < rodata.end && at - rodata.at < RODATA_LIMIT;
	     at += sizeof(chunk) - STRING_LIMIT) {
		const bool last = rodata.end - at <= sizeof(chunk);
		const size_t size = last ? (size_t)(rodata.end - at) : sizeof(chunk);

		if (!read_at(fd, at, chunk, size))
			break;

		const char *found = memmem(chunk, size, marker, strlen(marker));
		const size_t left = found ? (size_t)(chunk + size - found) : 0;
		if (found && (last || left >= STRING_LIMIT))
			return gm_copy_n(root->pool, found, strnlen(found, left));
	}
	return NULL;
}

const char *gm_elf_find_string(const struct gm_root *root, const char *path, const char *marker)
{
	gm_auto(gm_answer_end) struct gm_answer answer =
		gm_answer_to(root, gm_format(root->pool, "elf-string %s", marker), path);
	const char *found = answer.replayed ? NULL : find_string(&answer.machine, path, marker);

	gm_answer_text(&answer, "text", &found);
	return found;
}

/* Moves past a header and its content. False, and to the end, if they overrun the span. */
static bool step_over(struct span *span, uint64_t header_size, uint64_t size)
{
	const uint64_t left = span->end - span->at;
	const bool fits = header_size > 0 && header_size <= left && size <= left - header_size;

	span->at = fits ? span->at + header_size + size : span->end;
	return fits;
}

static void add_targets(struct gm_pool *pool, int fd, struct span entries, unsigned *budget,
			struct gm_strings *targets)
{
	struct fatbin_entry entry;

	for (; *budget > 0 && entries.at < entries.end &&
	       read_at(fd, entries.at, &entry, sizeof(entry)) &&
	       step_over(&entries, entry.header_size, entry.size);
	     --*budget)
		gm_strings_add_once(pool, targets,
				    gm_format(pool, "%s_%u",
					      entry.kind == FATBIN_PTX ? "compute" : "sm",
					      entry.compute_capability));
}

static struct gm_strings find_targets(const struct gm_root *root, const char *path)
{
	gm_auto(gm_close) int fd = gm_open(root, path);
	struct span rest = find_section(fd, ".nv_fatbin");
	unsigned budget = FATBIN_ENTRY_LIMIT;
	struct gm_strings targets = { 0 };
	struct fatbin_container container;

	while (budget > 0 && rest.at < rest.end &&
	       read_at(fd, rest.at, &container, sizeof(container)) &&
	       container.magic == FATBIN_MAGIC &&
	       step_over(&rest, container.header_size, container.size)) {
		budget--;
		add_targets(root->pool, fd, (struct span){ rest.at - container.size, rest.at },
			    &budget, &targets);
	}
	return targets;
}

struct gm_strings gm_elf_gpu_targets(const struct gm_root *root, const char *path)
{
	gm_auto(gm_answer_end) struct gm_answer answer = gm_answer_to(root, "gpu-code", path);
	struct gm_strings targets = { 0 };

	if (!answer.replayed)
		targets = find_targets(&answer.machine, path);
	gm_answer_texts(&answer, "targets", &targets);
	return targets;
}

static const char *read_start(const struct gm_root *root, const char *path, size_t size)
{
	gm_auto(gm_close) int fd = gm_open(root, path);

	if (fd < 0)
		return NULL;

	/* Not zeroed, so that a short file touches few pages. */
	char *text = gm_resize(root->pool, NULL, size + 1);
	const ssize_t got = read(fd, text, size);
	if (got < 0)
		return NULL;
	text[got] = '\0';
	return gm_resize(root->pool, text, (size_t)got + 1);
}

const char *gm_read_head(const struct gm_root *root, const char *path, size_t size)
{
	const struct gm_root machine = gm_root_unrecorded(root);

	if (gm_root_replays(root))
		return gm_read_text(root, path);

	const char *text = read_start(&machine, path, size);
	if (text && gm_root_records(root))
		gm_snapshot_put(root, path, text);
	return text;
}
