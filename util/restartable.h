/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Accesses that another process can forbid, even while this thread is stopped just before one.
 *
 * Each looks at a gate and then acts, in a restartable sequence (rseq). If the thread is preempted,
 * stopped or signalled between the two, the kernel makes it look again. So whoever closes a gate
 * need only wait for threads that are running. Each returns whether it has had its effect.
 *
 * A gate is two bytes. The first is not 0 once it is closed. The second counts restarts, and too
 * many close the gate: a thread that a debugger steps would never get through.
 */
#ifndef SHCA_UTIL_RESTARTABLE_H
#define SHCA_UTIL_RESTARTABLE_H

#include "util/atomic.h"

#define SHCA_MAX_RESTARTS 16

/*
 * A note tells others whether an access has had its effect. Around the access itself, it is that
 * instruction's address: a thread that has made the access is at most SHCA_NOTE_REACH beyond it.
 */
enum {
	SHCA_NOTE_NOT_DONE,
	SHCA_NOTE_DONE,
	SHCA_NOTE_UNKNOWN,
};

#define SHCA_NOTE_REACH 32

#if !defined(__KERNEL__) && (defined(__x86_64__) || defined(__aarch64__))

#include <linux/rseq.h>

/* glibc's __rseq_offset. Linking to that would keep us from loading before glibc 2.35. */
extern __attribute__((visibility("hidden"))) long shca_rseq_offset;

/* False where glibc has registered no rseq area, as under Valgrind. */
bool shca_can_restart(void);

/* memmove(), which may have been repeated or, on failure, done in part. */
bool shca_move_through(__u8 *gate, void *to, const void *from, size_t length);

#define SHCA_STRING_OF(text) #text
#define SHCA_STRING(macro) SHCA_STRING_OF(macro)

shca_inline __u64 *shca_rseq_cs(void)
{
	return (__u64 *)((char *)__builtin_thread_pointer() + shca_rseq_offset +
			 offsetof(struct rseq, rseq_cs));
}

/* clang-format off */

/*
 * Label 3 is the struct rseq_cs of the sequence from label 1 to label 2, which aborts to label 4.
 */
#define SHCA_RSEQ_DESCRIPTOR \
	".pushsection __rseq_cs, \"aw\"\n" \
	".balign 32\n" \
	"3:	.quad 0, 1f, 2f - 1f, 4f\n" \
	".popsection\n"

#define SHCA_FOUR_WORDS \
	[first] "r"(words[0]), [second] "r"(words[1]), [third] "r"(words[2]), [fourth] "r"(words[3])

#ifdef __x86_64__

/*
 * The kernel wants glibc's signature before an abort handler. With these bytes it is an
 * instruction.
 */
#define SHCA_RSEQ_SIGNATURE ".byte 0x0f, 0xb9, 0x3d\n.long 0x53053053\n"

/* The last instruction of "access" has the effect, and leaves the zero flag set if it succeeds. */
#define SHCA_SEQUENCE(access) SHCA_SEQUENCE_UNDOING(access, "")
#define SHCA_SEQUENCE_UNDOING(access, undo) \
	SHCA_RSEQ_DESCRIPTOR \
	"0:	lea 3b(%%rip), %q[scratch]\n" \
	"	mov %q[scratch], %%fs:8(%[rseq])\n" \
	"1:	cmpb $0, (%[gate])\n" \
	"	jne 2f\n" \
	access "\n" \
	"2:\n" \
	".pushsection __rseq_failure, \"ax\"\n" \
	SHCA_RSEQ_SIGNATURE \
	"4:" undo "\n" \
	"	incb 1(%[gate])\n" \
	"	cmpb $" SHCA_STRING(SHCA_MAX_RESTARTS) ", 1(%[gate])\n" \
	"	jb 5f\n" \
	"	movb $1, (%[gate])\n" \
	"5:	cmpb $0, (%[gate])\n" \
	"	jne 2b\n" \
	"	jmp 0b\n" \
	".popsection\n"

#define SHCA_OUTPUTS [done] "=@ccz"(done), [scratch] "=&r"(scratch)
#define SHCA_INPUTS [gate] "r"(gate), [rseq] "r"(shca_rseq_offset)

#define SHCA_STORE(type, suffix, size) \
	__asm__ volatile(SHCA_SEQUENCE("mov %[value], %[to]") \
		: SHCA_OUTPUTS, [to] "+m"(*(type *)to) \
		: SHCA_INPUTS, [value] "r"((type)value) : "memory")

#define SHCA_MOVE(type, suffix, size) { \
	type word; \
	__asm__ volatile(SHCA_SEQUENCE("mov %[from], %[word]\n mov %[word], %[to]") \
		: SHCA_OUTPUTS, [word] "=&r"(word), [to] "+m"(*(type *)to) \
		: SHCA_INPUTS, [from] "m"(*(const type *)from) : "memory"); }

#define SHCA_STORE_FOUR \
	__asm__ volatile(SHCA_SEQUENCE("mov %[fourth], 24(%[to])\n mov %[third], 16(%[to])\n" \
				       "mov %[second], 8(%[to])\n mov %[first], (%[to])") \
		: SHCA_OUTPUTS : SHCA_INPUTS, [to] "r"(to), SHCA_FOUR_WORDS : "memory")

#define SHCA_SWAP(type, suffix, size) \
	__asm__ volatile(SHCA_SEQUENCE("lock cmpxchg %[value], %[to]") \
		: SHCA_OUTPUTS, [to] "+m"(*(type *)to), "+&a"(*old) \
		: SHCA_INPUTS, [value] "r"((type)value) : "memory")

#define SHCA_NOTED(access) \
	SHCA_SEQUENCE_UNDOING("lea 6f(%%rip), %q[scratch]\n mov %q[scratch], (%[note])\n 6: " access, \
			      "movq $0, (%[note])") \
	"	setz %b[scratch]\n" \
	"	movzbl %b[scratch], %k[scratch]\n" \
	"	mov %q[scratch], (%[note])\n"

#define SHCA_NOTED_STORE(type, suffix, size) \
	__asm__ volatile(SHCA_NOTED("mov %[value], %[to]") \
		: SHCA_OUTPUTS, [to] "+m"(*(type *)to) \
		: SHCA_INPUTS, [note] "r"(note), [value] "r"((type)value) : "memory")

#define SHCA_NOTED_SWAP(type, suffix, size) \
	__asm__ volatile(SHCA_NOTED("lock cmpxchg %[value], %[to]") \
		: SHCA_OUTPUTS, [to] "+m"(*(type *)to), "+&a"(*old) \
		: SHCA_INPUTS, [note] "r"(note), [value] "r"((type)value) : "memory")

#else

#define SHCA_RSEQ_SIGNATURE ".inst 0xd428bc00\n"

/* The last instruction of "access" has the effect, and leaves "scratch" 0 if it succeeds. */
#define SHCA_SEQUENCE(access, afterwards) \
	SHCA_RSEQ_DESCRIPTOR \
	"0:	adrp %[scratch], 3b\n" \
	"	add %[scratch], %[scratch], :lo12:3b\n" \
	"	str %[scratch], [%[rseq]]\n" \
	"1:	ldrb %w[scratch], [%[gate]]\n" \
	"	cbnz %w[scratch], 6f\n" \
	access "\n" \
	"2:" afterwards "\n" \
	"	b 6f\n" \
	SHCA_RSEQ_SIGNATURE \
	"4:	ldrb %w[scratch], [%[gate], 1]\n" \
	"	add %w[scratch], %w[scratch], 1\n" \
	"	strb %w[scratch], [%[gate], 1]\n" \
	"	cmp %w[scratch], " SHCA_STRING(SHCA_MAX_RESTARTS) "\n" \
	"	b.lo 0b\n" \
	"	mov %w[scratch], 1\n" \
	"	strb %w[scratch], [%[gate]]\n" \
	"6:	cmp %w[scratch], 0\n" \
	"	cset %w[done], eq\n"

#define SHCA_OUTPUTS [done] "=r"(done), [scratch] "=&r"(scratch)
#define SHCA_INPUTS [gate] "r"(gate), [rseq] "r"(shca_rseq_cs()), [to] "r"(to)

#define SHCA_STORE(type, suffix, size) \
	__asm__ volatile(SHCA_SEQUENCE("stlr" suffix " %" size "[value], [%[to]]", "") \
		: SHCA_OUTPUTS : SHCA_INPUTS, [value] "r"(value) : "memory", "cc")

#define SHCA_STORE_FOUR \
	__asm__ volatile(SHCA_SEQUENCE("stp %[third], %[fourth], [%[to], 16]\n" \
				       "str %[second], [%[to], 8]\n stlr %[first], [%[to]]", "") \
		: SHCA_OUTPUTS : SHCA_INPUTS, SHCA_FOUR_WORDS : "memory", "cc")

/* Not stlr, which faults on a word that is not aligned. */
#define SHCA_MOVE(type, suffix, size) { \
	u64 word; \
	__asm__ volatile("dmb ish\n" \
		SHCA_SEQUENCE("ldr" suffix " %" size "[word], [%[from]]\n" \
			      "str" suffix " %" size "[word], [%[to]]", "") \
		: SHCA_OUTPUTS, [word] "=&r"(word) \
		: SHCA_INPUTS, [from] "r"(from) : "memory", "cc"); }

#define SHCA_SWAP(type, suffix, size) { \
	u64 expected = (type)*old; \
	__asm__ volatile(SHCA_SEQUENCE("ldxr" suffix " %" size "[old], [%[to]]\n" \
				       "cmp %[old], %[expected]\n" \
				       "cset %w[scratch], ne\n" \
				       "b.ne 6f\n" \
				       "stlxr" suffix " %w[scratch], %" size "[value], [%[to]]", \
				       "cbnz %w[scratch], 0b\n dmb ish") \
		: SHCA_OUTPUTS, [old] "+&r"(*old) \
		: SHCA_INPUTS, [expected] "r"(expected), [value] "r"(value) : "memory", "cc"); }

#endif

/* clang-format on */

#else

/* Nobody is a reader here, so no gate is ever open. */
#define shca_can_restart() false
#define shca_move_through(gate, to, from, length) false
#define SHCA_STORE(type, suffix, size) (scratch = 0, done = scratch)
#define SHCA_STORE_FOUR SHCA_STORE(u64, "", "")
#define SHCA_MOVE SHCA_STORE
#define SHCA_SWAP SHCA_STORE

#endif

/* Without an address in the note, nobody can tell how far a stopped thread has got. */
#ifndef SHCA_NOTED
#define SHCA_NOTED(operation)                           \
	{                                               \
		shca_exchange(note, SHCA_NOTE_UNKNOWN); \
		operation;                              \
		shca_store_release(note, done);         \
	}
#define SHCA_NOTED_STORE(...) SHCA_NOTED(SHCA_STORE(__VA_ARGS__))
#define SHCA_NOTED_SWAP(...) SHCA_NOTED(SHCA_SWAP(__VA_ARGS__))
#endif

#define SHCA_BY_WIDTH(width, operation)           \
	({                                        \
		u64 scratch;                      \
		bool done;                        \
                                                  \
		if ((width) == 8) {               \
			operation(u64, "", "x");  \
		} else if ((width) == 4) {        \
			operation(u32, "", "w");  \
		} else if ((width) == 2) {        \
			operation(u16, "h", "w"); \
		} else {                          \
			operation(u8, "b", "w");  \
		}                                 \
		done;                             \
	})

/* These are releases, and take a width of 1, 2, 4 or 8 bytes. */
shca_inline bool shca_store_through(__u8 *gate, void *to, u64 value, u32 width)
{
	return SHCA_BY_WIDTH(width, SHCA_STORE);
}

shca_inline bool shca_move_word_through(__u8 *gate, void *to, const void *from, u32 width)
{
	return SHCA_BY_WIDTH(width, SHCA_MOVE);
}

shca_inline bool shca_store_noted(__u8 *gate, __u64 *note, void *to, u64 value, u32 width)
{
	return SHCA_BY_WIDTH(width, SHCA_NOTED_STORE);
}

shca_inline bool shca_swap_noted(__u8 *gate, __u64 *note, u64 *to, u64 *old, u64 value)
{
	return SHCA_BY_WIDTH(sizeof(*to), SHCA_NOTED_SWAP);
}

/* The first word is stored last, and only if this succeeds. */
shca_inline bool shca_store_four_through(__u8 *gate, void *to, const u64 words[4])
{
	u64 scratch;
	bool done;

	SHCA_STORE_FOUR;
	return done;
}

/* A compare-and-swap. If the word does not hold "old", that gets what it does hold. */
shca_inline bool shca_swap_through(__u8 *gate, void *to, u64 *old, u64 value, u32 width)
{
	return SHCA_BY_WIDTH(width, SHCA_SWAP);
}

#endif
