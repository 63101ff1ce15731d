// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/module/kernel_end.h"

#define DEFAULT_DEPTH 64
#define BUFFER_PAGES (CONSUMER_BUFFER_SIZE / PAGE)

static struct kernel_end ends[2];
static unsigned int end_count;

int kernel_command(struct kernel_end *end, unsigned long command, void *data)
{
	return ioctl(end->fd, command, data) ? errno : 0;
}

struct kernel_end *kernel_open_setup(struct consumer_setup setup)
{
	struct kernel_end *end = &ends[end_count];

	require(end_count < COUNT_OF(ends), "%s", "too many ends in the kernel");
	setup.type = setup.type ?: IBV_QPT_RC;
	setup.depth = setup.depth ?: DEFAULT_DEPTH;
	setup.max_sge = setup.max_sge ?: 1;
	setup.adapter = !end_count;
	*end = (struct kernel_end){ .fd = open("/dev/" CONSUMER_DEVICE, O_RDWR | O_CLOEXEC),
				    .setup = setup };
	require(end->fd >= 0, "%s: %s", CONSUMER_DEVICE, strerror(errno));
	end_count++;

	end->buffer =
		mmap(NULL, CONSUMER_BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, end->fd, 0);
	assert_ptr_not_equal(end->buffer, MAP_FAILED);
	memset(end->buffer, BLANK_BYTE, CONSUMER_BUFFER_SIZE);
	assert_ok(kernel_command(end, CONSUMER_SET_UP, &end->setup));
	end->as_peer.info = (struct ep_info){ .qpn = end->setup.qpn, .lid = end->setup.lid };
	return end;
}

int close_all_ends(void **state)
{
	while (end_count) {
		struct kernel_end *end = &ends[--end_count];

		munmap(end->buffer, CONSUMER_BUFFER_SIZE);
		close(end->fd);
	}
	return close_endpoints(state);
}

static void aim(struct kernel_end *end, const struct endpoint *peer)
{
	const struct ibv_qp_attr attr = link_attr(&end->as_peer, peer);
	struct consumer_link link = { attr.ah_attr.dlid, attr.dest_qp_num, attr.sq_psn,
				      attr.rq_psn };

	assert_ok(kernel_command(end, CONSUMER_CONNECT, &link));
}

void kernel_connect(struct kernel_end *end, struct endpoint *peer)
{
	ep_set_state(peer, IBV_QPS_RESET);
	aim(end, peer);
	ep_bring_up(peer, link_attr(peer, &end->as_peer), IBV_QPS_RTS);
}

void kernel_connect_kernel(struct kernel_end *a, struct kernel_end *b)
{
	aim(a, &b->as_peer);
	aim(b, &a->as_peer);
}

struct span kernel_view(const struct kernel_end *end, uint32_t offset, uint32_t length)
{
	return (struct span){ .addr = (uintptr_t)end->buffer + offset, .length = length };
}

struct span kernel_span(const struct kernel_end *end, uint32_t offset, uint32_t length)
{
	return (struct span){ NULL, end->setup.dma_addr + offset, length, end->setup.dma_key,
			      end->setup.dma_key };
}

int kernel_try_post_pieces(struct kernel_end *end, struct request request, uint32_t pieces)
{
	struct consumer_request command = {
		.opcode = request.opcode,
		.flags = request.flags | (request.unsignaled ? 0 : IBV_SEND_SIGNALED),
		.pieces = request.local.length ? pieces : 0,
		.length = request.local.length,
		.lkey = request.local.lkey,
		.rkey = request.remote.rkey,
		.imm = htobe32(request.imm),
		.id = request.id,
		.addr = request.local.addr,
		.remote_addr = request.remote.addr,
		.compare_add = request.compare_add,
		.swap = request.swap,
	};

	return kernel_command(end, CONSUMER_POST, &command);
}

struct consumer_completion kernel_expect(struct kernel_end *end, uint64_t id,
					 enum ibv_wc_status status)
{
	struct consumer_completion completion;

	wait_until(!kernel_command(end, CONSUMER_POLL, &completion));
	assert_string_equal(ibv_wc_status_str(completion.status), ibv_wc_status_str(status));
	assert_int_equal(completion.id, id);
	assert_int_equal(completion.qpn, end->setup.qpn);
	return completion;
}

void kernel_expect_event(struct kernel_end *end, enum ibv_event_type type)
{
	struct consumer_events events;

	wait_until(!kernel_command(end, CONSUMER_EVENTS, &events) && events.types >> type & 1);
}

struct span kernel_map(struct kernel_end *end, struct consumer_mapping *mapping)
{
	mapping->page_size = mapping->page_size ?: PAGE;
	assert_ok(kernel_command(end, CONSUMER_MAP, mapping));
	return (struct span){ NULL, mapping->iova, mapping->length, mapping->key, mapping->key };
}

int kernel_try_register(struct kernel_end *end, uint32_t region, struct span mapped,
			uint32_t access)
{
	struct consumer_request command = { .opcode = CONSUMER_WR_REG_MR,
					    .flags = IBV_SEND_SIGNALED,
					    .rkey = mapped.rkey,
					    .region = region,
					    .access = access };

	return kernel_command(end, CONSUMER_POST, &command);
}

struct span kernel_register(struct kernel_end *end, uint32_t region, uint32_t offset,
			    uint32_t length, uint32_t access)
{
	struct consumer_mapping mapping = { .region = region,
					    .count = 1,
					    .fragments = { { offset, length } } };
	const struct span span = kernel_map(end, &mapping);

	assert_int_equal(mapping.mapped, 1);
	assert_ok(kernel_try_register(end, region, span, access));
	assert_int_equal(kernel_expect(end, 0, IBV_WC_SUCCESS).opcode, CONSUMER_WC_REG_MR);
	return span;
}

struct consumer_mapping scattered_mebibyte(uint32_t first_offset)
{
	struct consumer_mapping mapping = { .count = CONSUMER_REGION_PAGES };

	for (uint32_t i = 0; i < mapping.count; i++) {
		uint32_t page = BUFFER_PAGES - 4 * (i / 3 + 1) + i % 3;

		mapping.fragments[i] = (struct consumer_fragment){ page * PAGE, PAGE };
	}
	mapping.fragments[0].offset += first_offset;
	mapping.fragments[0].length -= first_offset;
	mapping.fragments[mapping.count - 1].length = first_offset;
	return mapping;
}

void expect_scattered(const struct kernel_end *end, const struct consumer_mapping *mapping,
		      const uint8_t *bytes)
{
	uint8_t *expected = created(malloc(CONSUMER_BUFFER_SIZE));

	memset(expected, BLANK_BYTE, CONSUMER_BUFFER_SIZE);
	for (uint32_t i = 0; i < mapping->count; bytes += mapping->fragments[i++].length)
		memcpy(expected + mapping->fragments[i].offset, bytes,
		       mapping->fragments[i].length);
	assert_ok(memcmp(end->buffer, expected, CONSUMER_BUFFER_SIZE));
	free(expected);
}
