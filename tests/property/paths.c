// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/property/paths.h"

#include <dlfcn.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>

#include "kernel-abi/commands.h"
#include "tests/property/reference.h"

struct calls {
	unsigned int rings, refused_grants, maps, copies;
};

static struct {
	enum path path;
	struct calls calls, before_post;
	/* Requests that succeeded, by what their posts called. */
	unsigned int rung[OPCODES], unrung[OPCODES], mapped[OPCODES];
} seen;

__attribute__((visibility("default"))) int ioctl(int fd, unsigned long request, ...)
{
	static int (*next)(int, unsigned long, ...);
	const struct ib_uverbs_ioctl_hdr *header;
	va_list arguments;

	va_start(arguments, request);
	header = va_arg(arguments, void *);
	va_end(arguments);
	if (request == RDMA_VERBS_IOCTL && header->object_id == SHCA_OBJECT_ADAPTER) {
		seen.calls.rings += header->method_id == SHCA_METHOD_RING;
		seen.calls.maps += header->method_id == SHCA_METHOD_MAP;
		seen.calls.copies += header->method_id == SHCA_METHOD_COPY;
		if (header->method_id == SHCA_METHOD_GRANT && seen.path == THROUGH_DRIVER) {
			seen.calls.refused_grants++;
			errno = EPERM;
			return -1;
		}
	}
	if (!next)
		next = dlsym(RTLD_NEXT, "ioctl");
	return next(fd, request, header);
}

void use_path(enum path path)
{
	memset(&seen, 0, sizeof(seen));
	seen.path = path;
}

void begin_post(void)
{
	seen.before_post = seen.calls;
	memset(world.successes, 0, sizeof(world.successes));
}

void end_post(void)
{
	const bool rang = seen.calls.rings != seen.before_post.rings;
	const bool copied = seen.calls.copies != seen.before_post.copies;

	for (int opcode = 0; opcode < OPCODES; opcode++) {
		(rang ? seen.rung : seen.unrung)[opcode] += world.successes[opcode];
		if (!rang && !copied)
			seen.mapped[opcode] += world.successes[opcode];
	}
}

static void expect_direct_path(bool copying)
{
	for (int opcode = 0; opcode < OPCODES; opcode++) {
		if (!reference_suits(opcode, IBV_QPT_RC))
			continue;
		if (copying && is_one_word(opcode))
			require(seen.rung[opcode], "opcode %d never succeeded", opcode);
		else
			require((copying ? seen.unrung : seen.mapped)[opcode],
				"opcode %d never succeeded on the direct path", opcode);
	}
	/* A page that a region covers only in part is copied in any mode. */
	assert_true(seen.calls.copies);
}

static void expect_driver_path(void)
{
	for (int opcode = 0; opcode < OPCODES; opcode++)
		require(seen.rung[opcode] || !reference_suits(opcode, IBV_QPT_RC),
			"opcode %d never succeeded through the driver", opcode);
	assert_true(seen.calls.refused_grants || seen.path == WIRE);
	/* Two QPs of one host need no wire. */
	if (!world.two_hosts)
		assert_int_equal(seen.calls.maps + seen.calls.copies, 0);
}

void expect_path_taken(void)
{
	const char *memory = getenv("SOFTHCA_MEMORY");
	unsigned int rung = 0, unrung = 0;

	for (int opcode = 0; opcode < OPCODES; opcode++) {
		rung += is_local(opcode) ? 0 : seen.rung[opcode];
		unrung += is_local(opcode) ? 0 : seen.unrung[opcode];
	}
	print_message("%u messages arrived with no ring, and %u after one; %u copy commands\n",
		      unrung, rung, seen.calls.copies);
	if (seen.path == DIRECT)
		expect_direct_path(memory && !strcmp(memory, "copy"));
	else
		expect_driver_path();
}
