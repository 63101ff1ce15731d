// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * libc's memmove() as a restartable sequence. A sequence is only a range of addresses, so this one
 * stretches from our look at the gate to the far side of libc's code. memmove() calls nothing and
 * keeps to the registers that a caller expects to lose, so it can be left at any instruction.
 */
#include "util/restartable.h"

#ifdef SHCA_RSEQ_SIGNATURE

#include <dlfcn.h>
#include <gnu/lib-names.h>

/* memmove() jumps into its other variants, which lie no further away than this. */
#define REACH (1 << 20)

long shca_rseq_offset;

static struct {
	struct rseq_cs range;
	void *memmove;
} sequence;

__attribute__((visibility("hidden"))) bool shca_try_move(void *to, const void *from, size_t length,
							 const __u8 *gate, __u64 *rseq_cs,
							 const void *descriptor);
__attribute__((visibility("hidden"))) extern const char shca_sequence_start[], shca_sequence_end[],
	shca_sequence_abort_before[], shca_sequence_abort_after[];

/* clang-format off */
#define LABEL(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"

/* An abort handler must lie outside the range, so there is one on either side. */
__asm__(".pushsection .text\n"
	".balign 16\n"
	LABEL(shca_try_move)
	".cfi_startproc\n"
#ifdef __x86_64__
	"	push %rbp\n"
	".cfi_def_cfa_offset 16\n"
	".cfi_offset %rbp, -16\n"
	"	mov %rsp, %rbp\n"
	".cfi_def_cfa_register %rbp\n"
	"	push %r8\n"
	"	push %r8\n"
	"	jmp 1f\n"
	SHCA_RSEQ_SIGNATURE
	LABEL(shca_sequence_abort_before)
	"	jmp shca_sequence_abort_after\n"
	"1:	mov %r9, (%r8)\n"
	LABEL(shca_sequence_start)
	"	cmpb $0, (%rcx)\n"
	"	jne shca_sequence_abort_after\n"
	"	call *32(%r9)\n"
	LABEL(shca_sequence_end)
	"	mov $1, %eax\n"
	"2:	mov -8(%rbp), %r8\n"
	"	movq $0, (%r8)\n"
	".cfi_remember_state\n"
	"	leave\n"
	".cfi_def_cfa %rsp, 8\n"
	"	ret\n"
	".cfi_restore_state\n"
	SHCA_RSEQ_SIGNATURE
	LABEL(shca_sequence_abort_after)
	"	xor %eax, %eax\n"
	"	jmp 2b\n"
#else
	"	stp x29, x30, [sp, -32]!\n"
	".cfi_def_cfa_offset 32\n"
	".cfi_offset x29, -32\n"
	".cfi_offset x30, -24\n"
	"	mov x29, sp\n"
	"	str x4, [sp, 16]\n"
	"	ldr x6, [x5, 32]\n"
	"	b 1f\n"
	SHCA_RSEQ_SIGNATURE
	LABEL(shca_sequence_abort_before)
	"	b shca_sequence_abort_after\n"
	"1:	str x5, [x4]\n"
	LABEL(shca_sequence_start)
	"	ldrb w3, [x3]\n"
	"	cbnz w3, shca_sequence_abort_after\n"
	"	blr x6\n"
	LABEL(shca_sequence_end)
	"	mov w0, 1\n"
	"2:	ldr x4, [sp, 16]\n"
	"	str xzr, [x4]\n"
	".cfi_remember_state\n"
	"	ldp x29, x30, [sp], 32\n"
	".cfi_def_cfa_offset 0\n"
	"	ret\n"
	".cfi_restore_state\n"
	SHCA_RSEQ_SIGNATURE
	LABEL(shca_sequence_abort_after)
	"	mov w0, 0\n"
	"	b 2b\n"
#endif
	".cfi_endproc\n"
	".popsection\n");
/* clang-format on */

/* memmove() must be libc's own: a sanitizer's takes locks. */
__attribute__((constructor)) static void prepare(void)
{
	void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
	uintptr_t code = libc ? (uintptr_t)dlsym(libc, "memmove") : 0;
	const unsigned int *size = libc ? dlsym(libc, "__rseq_size") : NULL;
	const long *offset = libc ? dlsym(libc, "__rseq_offset") : NULL;
	bool above = code > (uintptr_t)shca_sequence_start;
	uintptr_t start = above ? (uintptr_t)shca_sequence_start : code - REACH;
	uintptr_t end = above ? code + REACH : (uintptr_t)shca_sequence_end;

	if (!size || !*size || !offset)
		return;
	shca_rseq_offset = *offset;
	sequence.memmove = (void *)code;
	sequence.range = (struct rseq_cs){
		.start_ip = start,
		.post_commit_offset = end - start,
		.abort_ip =
			(uintptr_t)(above ? shca_sequence_abort_before : shca_sequence_abort_after),
	};
}

/* Leaving memmove() would leave a return address on it. Older processors skip the question. */
static bool has_shadow_stack(void)
{
#ifdef __x86_64__
	u64 pointer = 0;

	__asm__("rdsspq %0" : "+r"(pointer));
	return pointer;
#else
	register u64 lacking __asm__("x16") = 1;

	__asm__("hint 40" : "+r"(lacking)); /* chkfeat */
	return !lacking;
#endif
}

bool shca_can_restart(void)
{
	return sequence.memmove && !has_shadow_stack();
}

bool shca_move_through(__u8 *gate, void *to, const void *from, size_t length)
{
	while (unlikely(!shca_try_move(to, from, length, gate, shca_rseq_cs(), &sequence))) {
		if (!shca_load(&gate[0]) && ++gate[1] < SHCA_MAX_RESTARTS)
			continue;
		shca_store(&gate[0], 1);
		return false;
	}
	return true;
}

#endif
