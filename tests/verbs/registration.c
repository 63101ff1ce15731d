// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The arguments of memory registration. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/harness.h"

static uint8_t *map_pages(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(pages, MAP_FAILED);
	return pages;
}

static void senseless_arguments_are_refused(void **state)
{
	struct endpoint *self = ep_open();

	assert_refused(ibv_reg_mr(self->pd, self->buffer, 64, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	assert_refused(ibv_reg_mr(self->pd, self->buffer, 64, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	assert_refused(ibv_reg_mr(self->pd, self->buffer, 0, FULL_ACCESS), EINVAL);
	assert_refused(ibv_reg_mr(self->pd, self->buffer, SIZE_MAX, FULL_ACCESS), EINVAL);
}

static void region_of_no_bytes_may_lie_inside_a_page(void **state)
{
	struct pair p = connected_pair();
	struct ibv_mr *mr = created(ibv_reg_mr(p.self->pd, p.self->buffer + 16, 0, FULL_ACCESS));
	struct span beyond = mr_span(mr, 0, 0);

	assert_int_equal(mr->length, 0);
	perform(p.peer, IBV_WR_RDMA_WRITE, .remote = beyond);
	beyond.length = 1;
	perform_expecting(p.peer, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, 1),
			  beyond);
	assert_ok(ibv_dereg_mr(mr));
}

static void optional_access_flags_are_accepted(void **state)
{
	struct endpoint *self = ep_open();
	const int access = FULL_ACCESS | IBV_ACCESS_RELAXED_ORDERING;

	assert_ok(ibv_dereg_mr(created(ibv_reg_mr(self->pd, self->buffer, 64, access))));
}

static void every_page_must_be_mapped(void **state)
{
	const size_t page = getpagesize();
	struct endpoint *self = ep_open();
	uint8_t *pages = map_pages(3 * page);

	assert_ok(mprotect(pages + page, page, PROT_NONE));
	assert_refused(ibv_reg_mr(self->pd, pages, 3 * page, 0), EFAULT);
	assert_ok(munmap(pages + page, page));
	assert_refused(ibv_reg_mr(self->pd, pages + page, page, 0), EFAULT);
	assert_refused(ibv_reg_mr(self->pd, pages, page + 1, FULL_ACCESS), EFAULT);
	assert_refused(ibv_reg_mr(self->pd, pages, 3 * page, FULL_ACCESS), EFAULT);
	assert_refused(ibv_reg_mr(self->pd, NULL, 64, 0), EFAULT);
	assert_ok(munmap(pages, page));
	assert_ok(munmap(pages + 2 * page, page));
}

static void read_only_pages_can_only_be_read(void **state)
{
	const size_t size = 16 * KIB;
	struct pair p = connected_pair();
	struct span copy = ep_span(p.peer, 0, size);
	uint8_t *pages = map_pages(size);
	struct ibv_mr *mr;

	fill((struct span){ .addr = (uintptr_t)pages, .length = size }, 1);
	assert_ok(mprotect(pages, size, PROT_READ));
	assert_refused(ibv_reg_mr(p.self->pd, pages, size, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	mr = created(ibv_reg_mr(p.self->pd, pages, size, IBV_ACCESS_REMOTE_READ));

	perform(p.peer, IBV_WR_RDMA_READ, copy, mr_span(mr, 0, size));
	expect_pattern(copy, 1);
	fill(copy, BLANK);
	perform(p.self, IBV_WR_RDMA_WRITE, mr_span(mr, 0, size), copy);
	expect_pattern(copy, 1);
	assert_ok(ibv_dereg_mr(mr));
	assert_ok(munmap(pages, size));
}

/* Both keys of the region take addresses that count from its I/O virtual address. */
static void region_can_have_another_address(void **state)
{
	const uint64_t iova = TEST_PARAMETER(state);
	const uint32_t page = getpagesize();
	struct pair p = connected_pair(.size = 2 * page + 32 * KIB, .max_sge = 2);
	struct ibv_mr *mr = created(ibv_reg_mr_iova(p.self->pd, p.self->buffer + page + iova % page,
						    16 * KIB, iova, FULL_ACCESS));
	struct span real = mr_span(mr, 5000, 200), alias = real, theirs = ep_span(p.peer, 0, 200);
	struct ibv_send_wr wr, *bad;
	struct ibv_sge halves[2];

	alias.addr = iova + 5000;
	fill(theirs, 1);
	perform(p.peer, IBV_WR_RDMA_WRITE, theirs, alias);
	expect_guarded(real, 1);

	fill(theirs, 2);
	post_recv(p.self, alias, 1);
	perform(p.peer, IBV_WR_SEND, theirs);
	expect_success(p.self, 1);
	expect_guarded(real, 2);

	fill(real, 3);
	perform(p.self, IBV_WR_RDMA_WRITE, alias, theirs);
	expect_pattern(theirs, 3);

	fill(real, 4);
	wr = build_send_wr(
		p.self,
		&(struct request){ IBV_WR_RDMA_WRITE, subspan(alias, 0, 100), .remote = theirs },
		halves);
	halves[wr.num_sge++] = span_sge(subspan(alias, 100, 100));
	assert_ok(ibv_post_send(p.self->qp, &wr, &bad));
	expect_success(p.self, 0);
	expect_pattern(theirs, 4);

	perform_expecting(p.peer, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, theirs, real);
	assert_ok(ibv_dereg_mr(mr));
}

static void fork_leaves_the_parent_unharmed(void **state)
{
	struct pair p = connected_pair();
	struct span ours = ep_span(p.self, 0, 16 * KIB), theirs = ep_span(p.peer, 0, 16 * KIB);
	uint32_t seed = transfer(p.peer, IBV_WR_RDMA_WRITE, theirs, ours);
	uint8_t first = p.self->buffer[0];
	pid_t child = fork();
	int status;

	if (child == 0) {
		bool inherited = p.self->buffer[0] == first;

		memset(p.self->buffer, 0, ours.length);
		_exit(!inherited);
	}
	assert_return_code(child, errno);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	expect_pattern(ours, seed);
	transfer(p.peer, IBV_WR_RDMA_READ, theirs, ours);
	transfer(p.peer, IBV_WR_RDMA_WRITE, theirs, ours);
	expect_delivery(p.self, p.peer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(senseless_arguments_are_refused),
		TEST(region_of_no_bytes_may_lie_inside_a_page),
		TEST(optional_access_flags_are_accepted),
		TEST(every_page_must_be_mapped),
		TEST(read_only_pages_can_only_be_read),
		TEST_WITH(region_can_have_another_address, 0),
		TEST_WITH(region_can_have_another_address, 0x70000123),
		TEST(fork_leaves_the_parent_unharmed),
	};

	return RUN_TESTS(tests);
}
