// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Binds the wrappers when the library is loaded.
 *
 * An object that is opened with RTLD_DEEPBIND, and all that it needs, search libc before any
 * preloaded library. So libc's own symbols are made to name the wrappers too. What has been bound
 * already stays as it is, and so does libc's code.
 */
#include "drivers/hosted/preload/core/interpose.h"

#include <gnu/libc-version.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "drivers/hosted/ipc/sys.h"
#include "util/user/elf.h"

extern const struct shca_wrapper first_wrapper[] __asm__("__start_shca_wrappers")
	__attribute__((visibility("hidden")));
extern const struct shca_wrapper wrappers_end[] __asm__("__stop_shca_wrappers")
	__attribute__((visibility("hidden")));

/* DT_GNU_HASH. The filter is followed by the buckets, and those by a word for each symbol. */
struct gnu_hash {
	uint32_t buckets, first_symbol, filter_words, filter_shift;
	ElfW(Addr) filter[];
};

struct symbols {
	uintptr_t base;
	const struct gnu_hash *hash;
	ElfW(Sym) * table;
	const char *names;
};

static uint32_t hash_of(const char *name)
{
	uint32_t hash = 5381;

	while (*name)
		hash = 33 * hash + (unsigned char)*name++;
	return hash;
}

/*
 * Only the version that the wrapper goes on to. If it goes on to a third library, that one may yet
 * look for libc's function, and would find the wrapper again.
 */
static void rebind(const struct symbols *libc, const struct shca_wrapper *wrapper)
{
	const struct gnu_hash *hash = libc->hash;
	const uint32_t *buckets = (const uint32_t *)(hash->filter + hash->filter_words);
	const uint32_t *chains = buckets + hash->buckets;

	for (uint32_t i = buckets[hash_of(wrapper->name) % hash->buckets]; i; i++) {
		ElfW(Sym) *symbol = &libc->table[i];

		if (libc->base + symbol->st_value == (uintptr_t)*wrapper->next &&
		    !strcmp(libc->names + symbol->st_name, wrapper->name))
			symbol->st_value = (uintptr_t)wrapper->function - libc->base;
		if (chains[i - hash->first_symbol] & 1)
			break;
	}
}

/* The table is in the first segment, which on some machines has the code too. */
static long usual_protection(const ElfW(Ehdr) * header)
{
	const ElfW(Phdr) *segment = (const void *)header + header->e_phoff;

	while (segment->p_type != PT_LOAD)
		segment++;
	return PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static void rebind_all(const struct link_map *object, const ElfW(Ehdr) * header)
{
	const struct symbols libc = { object->l_addr, shca_dynamic_table(object, DT_GNU_HASH),
				      shca_dynamic_table(object, DT_SYMTAB),
				      shca_dynamic_table(object, DT_STRTAB) };
	const uintptr_t start = (uintptr_t)libc.table & -getauxval(AT_PAGESZ);
	/* Linkers put the names after the table. */
	const long length = (long)((uintptr_t)libc.names - start), usual = usual_protection(header);

	if (!libc.hash || !libc.table || !libc.names || length <= 0 ||
	    shca_sys(mprotect, start, length, usual | PROT_WRITE))
		return;
	for (const struct shca_wrapper *wrapper = first_wrapper; wrapper < wrappers_end; wrapper++)
		rebind(&libc, wrapper);
	shca_sys(mprotect, start, length, usual);
}

void *shca_unwrap(void *function)
{
	for (const struct shca_wrapper *wrapper = first_wrapper; wrapper < wrappers_end; wrapper++)
		if (wrapper->function == function)
			return *wrapper->next;
	return function;
}

__attribute__((constructor)) static void init(void)
{
	struct link_map *libc;
	int saved = errno;
	Dl_info info;

	for (const struct shca_wrapper *wrapper = first_wrapper; wrapper < wrappers_end; wrapper++)
		shca_find_next(wrapper->next, wrapper->name);
	if (dladdr1(gnu_get_libc_version(), &info, (void **)&libc, RTLD_DL_LINKMAP))
		rebind_all(libc, info.dli_fbase);
	errno = saved;
}
