// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/divert.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <string.h>
#include <sys/param.h>

#include "drivers/hosted/preload/core/interpose.h"
#include "drivers/hosted/preload/memory/sys.h"

/* How far calls are searched for. libc has far more code than this on either side. */
#define REACH_AFTER 2048
#define REACH_BEFORE 24576

#define ASSEMBLE(code)                                                                      \
	__asm__(".pushsection .text\n.balign 16\n.globl shca_kernel\n.hidden shca_kernel\n" \
		".type shca_kernel, %function\nshca_kernel:\n.cfi_startproc\n" code         \
		"ret\n.cfi_endproc\n.size shca_kernel, . - shca_kernel\n.popsection\n")

#if defined(__x86_64__)

ASSEMBLE("mov %rdi, %rax\n mov %rsi, %rdi\n mov %rdx, %rsi\n mov %rcx, %rdx\n"
	 "mov %r8, %r10\n mov %r9, %r8\n mov 8(%rsp), %r9\n syscall\n");

#define ALIGNMENT 1

struct branch {
	uint8_t opcode;
	int32_t distance;
} __attribute__((packed));

static bool make_branch(struct branch *branch, uintptr_t at, uintptr_t to, bool call)
{
	intptr_t distance = (intptr_t)(to - (at + sizeof(*branch)));

	*branch = (struct branch){ call ? 0xe8 : 0xe9, (int32_t)distance };
	return branch->distance == distance;
}

/* Passes the endbr64 that indirect calls must land on. */
static uint8_t *first_instruction(uint8_t *entry)
{
	return memcmp(entry, "\xf3\x0f\x1e\xfa", 4) ? entry : entry + 4;
}

static void make_landing_plain(uint8_t *entry)
{
}

/* A jump, a load of an address to jump to, or a debugger's breakpoint. */
static bool is_diverted(const uint8_t *code)
{
	return code[0] == 0xe9 || code[0] == 0xff || code[0] == 0xcc ||
	       ((code[0] & 0xfe) == 0x48 && (code[1] & 0xf8) == 0xb8);
}

#elif defined(__aarch64__)

ASSEMBLE("mov w8, w0\n mov x0, x1\n mov x1, x2\n mov x2, x3\n"
	 "mov x3, x4\n mov x4, x5\n mov x5, x6\n svc 0\n");

#define ALIGNMENT 4
#define BTI_C 0xd503245fU
#define PACIASP 0xd503233fU

struct branch {
	uint32_t instruction;
};

static bool make_branch(struct branch *branch, uintptr_t at, uintptr_t to, bool call)
{
	intptr_t words = (intptr_t)(to - at) / 4;

	branch->instruction = (call ? 0x94000000 : 0x14000000) | (words & 0x3ffffff);
	return words >= -0x2000000 && words < 0x2000000;
}

/* Passes the instruction that indirect calls must land on. */
static uint8_t *first_instruction(uint8_t *entry)
{
	const uint32_t *first = (const uint32_t *)entry;

	return *first == BTI_C || *first == PACIASP ? entry + sizeof(*first) : entry;
}

/* The function that is branched to does not expect a signed return address. */
static void make_landing_plain(uint8_t *entry)
{
	if (*(uint32_t *)entry == PACIASP)
		*(uint32_t *)entry = BTI_C;
}

/* A branch or a debugger's breakpoint at the start, or a branch to a register soon after. */
static bool is_diverted(const uint8_t *code)
{
	const uint32_t *words = (const uint32_t *)code;

	for (int i = 0; i < 8; i++)
		if ((words[i] & 0xfffffc1f) == 0xd61f0000)
			return true;
	return (*words & 0xfc000000) == 0x14000000 || (*words & 0xffe0001f) == 0xd4200000;
}

#endif

void *shca_libc_function(const char *name)
{
	static void *libc;

	if (!libc)
		libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
	return libc ? shca_unwrap(dlsym(libc, name)) : NULL;
}

#ifdef ALIGNMENT

static bool write_branch(uint8_t *at, void *to, bool call)
{
	struct branch branch;

	if (!make_branch(&branch, (uintptr_t)at, (uintptr_t)to, call))
		return false;
	memcpy(at, &branch, sizeof(branch));
	return true;
}

/* A function that somebody else has diverted is theirs, and stays so. */
static bool divert_function(uint8_t *entry, void *to)
{
	if (is_diverted(entry) || is_diverted(first_instruction(entry)))
		return true;
	if (!write_branch(first_instruction(entry), to, false))
		return false;
	make_landing_plain(entry);
	return true;
}

static bool divert_calls_in(uint8_t *start, const uint8_t *end, uintptr_t callee, void *to)
{
	bool found = false;

	for (uint8_t *at = start; at < end; at += ALIGNMENT) {
		struct branch call;

		if (!make_branch(&call, (uintptr_t)at, callee, true) ||
		    memcmp(at, &call, sizeof(call)) != 0)
			continue;
		found = write_branch(at, to, true);
		__builtin___clear_cache((char *)at, (char *)at + sizeof(call));
	}
	return found;
}

/* A function's static helpers come before it. */
static bool divert_calls(uint8_t *caller, uintptr_t callee, void *to)
{
	return divert_calls_in(caller, caller + REACH_AFTER, callee, to) ||
	       divert_calls_in(caller - REACH_BEFORE, caller, callee, to);
}

static uint8_t *code_of(const struct shca_diversion *diversion)
{
	return shca_libc_function(diversion->caller ?: diversion->name);
}

static bool protect(uintptr_t start, uintptr_t end, long prot)
{
	return !shca_kernel(SYS_mprotect, (long)start, (long)(end - start), prot, 0, 0, 0);
}

bool shca_divert(const struct shca_diversion *diversions, size_t count)
{
	uintptr_t start = UINTPTR_MAX, end = 0;
	bool all = true;

	for (size_t i = 0; i < count; i++) {
		uintptr_t code = (uintptr_t)code_of(&diversions[i]);

		if (!code)
			return false;
		start = MIN(start, shca_page_down(code - REACH_BEFORE));
		end = MAX(end, shca_page_up(code + REACH_AFTER));
	}
	if (!protect(start, end, PROT_READ | PROT_WRITE | PROT_EXEC))
		return false;
	for (const struct shca_diversion *next = diversions; next < diversions + count; next++) {
		uint8_t *code = code_of(next);
		bool made = next->caller ?
				    divert_calls(code, (uintptr_t)shca_libc_function(next->name),
						 next->to) :
				    divert_function(code, next->to);

		all &= made || next->optional;
		__builtin___clear_cache((char *)code, (char *)code + REACH_AFTER);
	}
	protect(start, end, PROT_READ | PROT_EXEC);
	return all;
}

#else

bool shca_divert(const struct shca_diversion *diversions, size_t count)
{
	return false;
}

long shca_kernel(long number, long a, long b, long c, long d, long e, long f)
{
	return shca_sys_result(syscall(number, a, b, c, d, e, f));
}

#endif
