// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel goes on using pages that it has pinned, so those must not move in either direction. */
#include <fcntl.h>
#include <libaio.h>
#include <liburing.h>

#include "tests/memory/fixture.h"

#define ROUNDS 50

static void pin(struct io_uring *ring, void *area)
{
	assert_ok(io_uring_queue_init(4, ring, 0));
	assert_ok(io_uring_register_buffers(ring, &(struct iovec){ area, SIZE }, 1));
}

static void expect_fixed_read(struct io_uring *ring, void *area)
{
	uint32_t seed = fresh_seed();
	int fd = pattern_file(SIZE, seed, 0);
	struct io_uring_cqe *cqe;

	io_uring_prep_read_fixed(io_uring_get_sqe(ring), fd, area, SIZE, 0, 0);
	assert_int_equal(io_uring_submit(ring), 1);
	assert_ok(io_uring_wait_cqe(ring, &cqe));
	assert_int_equal(cqe->res, SIZE);
	io_uring_cqe_seen(ring, cqe);
	expect_pattern(bytes(area, SIZE), seed);
	close(fd);
}

static void a_fixed_buffer_does_not_move(void)
{
	uint8_t *area = map_pages(SIZE);
	struct io_uring ring;
	struct ibv_mr *mr;

	pin(&ring, area);
	mr = enrol(area, SIZE);
	expect_moved(area, SIZE, false);
	expect_fixed_read(&ring, area);
	withdraw(mr, exchange(mr));
	expect_fixed_read(&ring, area);
}

static void a_fixed_buffer_does_not_move_back(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);
	struct io_uring ring;

	pin(&ring, area);
	expect_fixed_read(&ring, area);
	withdraw(mr, exchange(mr));
	expect_moved(area, SIZE, moves());
	expect_fixed_read(&ring, area);

	assert_ok(io_uring_unregister_buffers(&ring));
	io_uring_queue_exit(&ring);
	round_trip(area, SIZE, moves());
}

struct direct_read {
	io_context_t context;
	struct iocb request;
	uint32_t seed;
	int fd;
};

static void open_direct(struct direct_read *reader, size_t length)
{
	*reader = (struct direct_read){ .seed = fresh_seed() };
	reader->fd = pattern_file(length, reader->seed, O_DIRECT);
	assert_ok(io_setup(1, &reader->context));
}

static void start_read(struct direct_read *reader, void *area, size_t length)
{
	memset(area, 0, length);
	io_prep_pread(&reader->request, reader->fd, area, length, 0);
	assert_int_equal(io_submit(reader->context, 1, &(struct iocb *){ &reader->request }), 1);
}

static void finish_read(struct direct_read *reader)
{
	struct io_event event;

	assert_int_equal(io_getevents(reader->context, 1, 1, &event, NULL), 1);
	assert_int_equal(event.res, reader->request.u.c.nbytes);
	expect_pattern(bytes(reader->request.u.c.buf, event.res), reader->seed);
}

static void registering_loses_no_direct_read(void)
{
	uint8_t *area = map_pages(MIB);
	struct direct_read reader;

	open_direct(&reader, MIB);
	for (int round = 0; round < ROUNDS; round++) {
		struct ibv_mr *mr;

		start_read(&reader, area, MIB);
		mr = created(ibv_reg_mr(self->pd, area, MIB, FULL_ACCESS));
		finish_read(&reader);
		expect_moved(area, MIB, false);
		withdraw(mr, reader.seed);
	}
	assert_ok(io_destroy(reader.context));
	round_trip(area, SIZE, moves());
}

static void deregistering_loses_no_direct_read(void)
{
	struct ibv_mr *regions[ROUNDS];
	struct direct_read reader;

	for (EACH(mr, regions))
		*mr = enrol(map_pages(4 * SIZE), 4 * SIZE);
	open_direct(&reader, 4 * SIZE);
	for (EACH(mr, regions)) {
		uint8_t *area = (*mr)->addr;

		start_read(&reader, area, 4 * SIZE);
		assert_ok(ibv_dereg_mr(*mr));
		finish_read(&reader);
		expect_moved(area, 4 * SIZE, moves());
		assert_ok(madvise(area, 4 * SIZE, MADV_DONTNEED));
		expect_zeroes(area, 4 * SIZE);
	}
}

static void a_thread_may_be_in_a_direct_read(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);
	int fd = pattern_file(SIZE, fresh_seed(), O_DIRECT);

	start_idle_thread();
	withdraw(mr, exchange(mr));
	expect_moved(area, SIZE, moves());
	round_trip(map_pages(SIZE), SIZE, false);
	close(fd);
	round_trip(map_pages(SIZE), SIZE, moves_with_threads());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(a_fixed_buffer_does_not_move),
		SCENARIO(a_fixed_buffer_does_not_move_back),
		SCENARIO(registering_loses_no_direct_read),
		SCENARIO(deregistering_loses_no_direct_read),
		SCENARIO(a_thread_may_be_in_a_direct_read),
	};

	return RUN_TESTS(tests);
}
