#include "gpumod/sys/elf.h"

#include <gelf.h>

#include "gpumod/sys/answer.h"
#include "gpumod/sys/lazy.h"

#define FUNCTION_LIMIT (4 * GM_KIB)
#define DYNAMIC_LIMIT 1024 /* entries */

#define ELF_SYMBOLS(X)  \
	X(elf_version)  \
	X(elf_begin)    \
	X(elf_end)      \
	X(elf_nextscn)  \
	X(elf_getscn)   \
	X(elf_getdata)  \
	X(elf_strptr)   \
	X(gelf_getehdr) \
	X(gelf_getshdr) \
	X(gelf_getdyn)  \
	X(gelf_getsym)
GM_LAZY_LIBRARY(elf_api, "libelf.so.1", ELF_SYMBOLS)

struct elf_file {
	struct elf_api api;
	int fd;
	Elf *elf;
};

/* A section whose entries name things through a string table. */
struct table {
	Elf_Data *entries;
	size_t strings;
};

static void close_elf(struct elf_file *file)
{
	if (file->elf)
		(void)file->api.elf_end(file->elf);
	gm_close(&file->fd);
}

static bool open_elf(const struct gm_root *root, const char *path, struct elf_file *file)
{
	if ((file->fd = gm_open(root, path)) < 0 || elf_api_load(&file->api, NULL) < 0)
		return false;
	(void)file->api.elf_version(EV_CURRENT);
	/* Mapped, since a framework's string table alone can be tens of megabytes. */
	file->elf = file->api.elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
	return file->elf != NULL;
}

static bool find_table(const struct elf_file *file, GElf_Word type, struct table *table)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = file->api.elf_nextscn(file->elf, section));)
		if (file->api.gelf_getshdr(section, &header) && header.sh_type == type) {
			*table = (struct table){ file->api.elf_getdata(section, NULL),
						 header.sh_link };
			return table->entries != NULL;
		}
	return false;
}

static const char *string_at(const struct elf_file *file, const struct table *table, size_t offset)
{
	return file->api.elf_strptr(file->elf, table->strings, offset);
}

static bool read_dynamic(const struct gm_root *root, const char *path,
			 struct gm_elf_dynamic *dynamic)
{
	gm_auto(close_elf) struct elf_file file = { .fd = -1 };
	struct table table;
	GElf_Dyn entry;

	*dynamic = (struct gm_elf_dynamic){ 0 };
	if (!open_elf(root, path, &file) || !find_table(&file, SHT_DYNAMIC, &table))
		return false;
	for (int i = 0; i < DYNAMIC_LIMIT && file.api.gelf_getdyn(table.entries, i, &entry) &&
			entry.d_tag != DT_NULL;
	     i++) {
		const char *text = string_at(&file, &table, entry.d_un.d_val);

		if (entry.d_tag == DT_NEEDED && text)
			gm_push(root->pool, &dynamic->needed, gm_copy(root->pool, text));
		else if (entry.d_tag == DT_SONAME)
			dynamic->soname = gm_copy(root->pool, text);
		else if (entry.d_tag == DT_RPATH)
			dynamic->rpath = gm_copy(root->pool, text);
		else if (entry.d_tag == DT_RUNPATH)
			dynamic->runpath = gm_copy(root->pool, text);
	}
	return true;
}

bool gm_elf_dynamic(const struct gm_root *root, const char *path, struct gm_elf_dynamic *dynamic)
{
	gm_auto(gm_answer_end) struct gm_answer answer = gm_answer_to(root, "elf-dynamic", path);
	bool found = !answer.replayed && read_dynamic(&answer.machine, path, dynamic);

	gm_answer_flag(&answer, "found", &found);
	gm_answer_text(&answer, "soname", &dynamic->soname);
	gm_answer_text(&answer, "rpath", &dynamic->rpath);
	gm_answer_text(&answer, "runpath", &dynamic->runpath);
	gm_answer_texts(&answer, "needed", &dynamic->needed);
	return found;
}

static struct gm_bytes code_of(struct gm_pool *pool, const struct elf_file *file,
			       const GElf_Sym *symbol)
{
	Elf_Scn *section = file->api.elf_getscn(file->elf, symbol->st_shndx);
	const Elf_Data *data = file->api.elf_getdata(section, NULL);
	struct gm_buffer code = { 0 };
	GElf_Shdr header;

	if (data && data->d_buf && file->api.gelf_getshdr(section, &header)) {
		const uint64_t offset = symbol->st_value - header.sh_addr;

		if (symbol->st_size <= FUNCTION_LIMIT && offset < data->d_size &&
		    symbol->st_size <= data->d_size - offset)
			gm_append_bytes(pool, &code, (const char *)data->d_buf + offset,
					symbol->st_size);
	}
	return (struct gm_bytes){ gm_buffer_text(&code), code.size };
}

struct gm_bytes gm_elf_function(const struct gm_root *root, const char *path, const char *name)
{
	gm_auto(close_elf) struct elf_file file = { .fd = -1 };
	const struct gm_bytes none = { "", 0 };
	struct table table;
	GElf_Ehdr header;
	GElf_Sym symbol;

	if (!open_elf(root, path, &file) || !file.api.gelf_getehdr(file.elf, &header) ||
	    header.e_machine != EM_X86_64 || !find_table(&file, SHT_DYNSYM, &table))
		return none;
	for (int i = 0; file.api.gelf_getsym(table.entries, i, &symbol); i++)
		if (symbol.st_shndx != SHN_UNDEF &&
		    gm_equal(string_at(&file, &table, symbol.st_name), name))
			return code_of(root->pool, &file, &symbol);
	return none;
}
