// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Turns return addresses into functions, files and lines. */
#include "tools/findings/findings.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"

/* libstdc++ declares it only for C++. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

struct lookup {
	json_t *frames;
	const char *object;
	uint64_t offset;
	Dwarf_Addr pc;
	Dwarf_Die unit;
	/* Where the next frame is: at the call, and then wherever each function was inlined. */
	const char *file;
	int line;
};

static bool starts_with(const char *text, const char *start)
{
	return text && !strncmp(text, start, strlen(start));
}

/* The last object stays open, since neighbouring frames are mostly in the same one. */
static Dwfl_Module *open_object(const char *path)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	static Dwfl_Module *module;
	static const char *opened;
	static Dwfl *session;

	if (opened && !strcmp(opened, path))
		return module;
	/* The checked program is waiting, so libdw must not ask a server. */
	unsetenv("DEBUGINFOD_URLS");
	dwfl_end(session);
	session = dwfl_begin(&callbacks);
	module = dwfl_report_elf(session, path, path, -1, 0, true);
	if (module)
		dwfl_report_end(session, NULL, NULL);
	opened = path;
	return module;
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static void set_source(json_t *frame, struct lookup *lookup)
{
	const char *base = *lookup->file == '/' ? NULL : text_of(&lookup->unit, DW_AT_comp_dir);
	/* A relative directory comes from -fdebug-prefix-map, and libdw has applied it. */
	char *path = starts_with(base, "/") ? shca_format("%s/%s", base, lookup->file) :
					      shca_format("%s", lookup->file);
	char *plain = *path == '/' && strstr(path, "./") ? realpath(path, NULL) : NULL;

	json_object_set_new(frame, "file", shca_json_printable(plain ?: path));
	json_object_set_new(frame, "uri", shca_sarif_uri(plain ?: path));
	json_object_set_new(frame, "line", json_integer(lookup->line));
	free(plain);
	free(path);
}

static void set_function(json_t *frame, const char *symbol)
{
	/* Without a version, or the suffix of a part or a copy that the compiler made. */
	char *name = shca_format("%.*s", (int)strcspn(symbol, starts_with(symbol, ".") ? "" : "@."),
				 symbol);
	char *demangled = starts_with(name, "_Z") ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;

	json_object_set_new(frame, "function", shca_json_printable(demangled ?: name));
	free(demangled);
	free(name);
}

static void add_frame(struct lookup *lookup, const char *function)
{
	json_t *frame = json_pack("{so sI}", "object", shca_json_printable(lookup->object),
				  "offset", (json_int_t)lookup->offset);

	if (function && *function)
		set_function(frame, function);
	if (lookup->file && lookup->line > 0)
		set_source(frame, lookup);
	else
		json_object_set_new(frame, "uri", shca_sarif_uri(lookup->object));
	json_array_append_new(lookup->frames, frame);
}

static const char *name_of(Dwarf_Die *function)
{
	const char *linked = text_of(function, DW_AT_linkage_name);

	return starts_with(linked, "_Z") ? linked : text_of(function, DW_AT_name);
}

static void add_inlined(struct lookup *lookup, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line = 0;
	Dwarf_Files *files;

	add_frame(lookup, name_of(function));
	lookup->file = NULL;
	if (!dwarf_formudata(dwarf_attr(function, DW_AT_call_file, &attribute), &file) &&
	    !dwarf_getsrcfiles(&lookup->unit, &files, NULL))
		lookup->file = dwarf_filesrc(files, file, NULL, NULL);
	dwarf_formudata(dwarf_attr(function, DW_AT_call_line, &attribute), &line);
	lookup->line = (int)line;
}

/*
 * Adds the inlined functions around the address, and finds the one that they are in.
 * dwarf_getscopes() misses those in namespaces and lambdas, and those inlined at link time.
 */
static bool find_function(struct lookup *lookup, Dwarf_Die *parent, Dwarf_Die *function)
{
	Dwarf_Die die;

	for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (find_function(lookup, &die, function))
			return true;
		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, lookup->pc) > 0)
			add_inlined(lookup, &die);
		if (tag == DW_TAG_subprogram && dwarf_haspc(&die, lookup->pc) > 0) {
			*function = die;
			return true;
		}
	}
	return false;
}

/* Unit by unit, because dwarf_addrdie() needs .debug_aranges, which Clang does not write. */
static bool find_unit(struct lookup *lookup, Dwarf *dwarf, Dwarf_Die *split)
{
	Dwarf_CU *unit = NULL;

	while (!dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &lookup->unit, split))
		if (dwarf_haspc(&lookup->unit, lookup->pc) > 0)
			return true;
	return false;
}

/* Returns the name of the outermost function, whose frame is left to add. */
static const char *look_up(struct lookup *lookup, Dwfl_Module *module)
{
	/* The call is just before the address to which it returns. */
	const Dwarf_Addr call = lookup->offset - 1;
	Dwarf_Die split, function;
	Dwarf_Line *line;
	Dwarf_Addr bias = 0;
	Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
	GElf_Off within;
	GElf_Sym entry;
	const char *symbol = dwfl_module_addrinfo(module, call, &within, &entry, NULL, NULL, NULL);

	/* In a stripped file, the nearest symbol may be a mere label. */
	if (symbol && within >= entry.st_size)
		symbol = NULL;
	lookup->pc = call - bias;
	if (!dwarf || !find_unit(lookup, dwarf, &split))
		return symbol;
	line = dwarf_getsrc_die(&lookup->unit, lookup->pc);
	lookup->file = dwarf_linesrc(line, NULL, NULL);
	dwarf_lineno(line, &lookup->line);
	if (!find_function(lookup, split.addr ? &split : &lookup->unit, &function))
		return symbol;
	/* GCC gives a static function of C++ its full name only in the symbol table. */
	return starts_with(symbol, "_Z") ? symbol : name_of(&function) ?: symbol;
}

void shca_frames_add(json_t *frames, const char *object, uint64_t offset)
{
	struct lookup lookup = { .frames = frames, .object = object, .offset = offset };
	Dwfl_Module *module;

	if (starts_with(basename(object), SHCA_PROVIDER))
		return;
	module = open_object(object);
	add_frame(&lookup, module ? look_up(&lookup, module) : NULL);
}

static bool is_in_libc(const json_t *frame)
{
	return starts_with(basename(shca_member_text(frame, "object")), "libc.so.");
}

void shca_frames_trim(json_t *frames)
{
	size_t kept = 0;

	/* Beyond __libc_start_main there is only _start, which a stripped program does not name. */
	for (size_t i = 0; i < json_array_size(frames); i++) {
		const json_t *frame = json_array_get(frames, i);

		if (starts_with(shca_member_text(frame, "function"), "__libc_start_main"))
			break;
		if (!is_in_libc(frame))
			kept = i + 1;
	}
	while (!json_array_remove(frames, kept))
		continue;
}
