// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A guest that is stopped at the worst moment while a context's pages move. */
#include "tests/wire/simulation.h"
#include "transport/visit.h"

static struct end *open_host(u64 *visit)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_RC), *host = end->peer;

	assert_ok(ask_for_link(end));
	*visit =
		shca_visit_word(host->context->page, shca_visitor(end->context->id, host->qp->qpn));
	return host;
}

static u32 serial_of(const struct end *host)
{
	return host->mr->serial;
}

static void a_visit_under_way_keeps_the_keys(void **state)
{
	u64 visit;
	struct end *host = open_host(&visit);
	u32 before = serial_of(host);

	host->context->page->guests[0].visit = visit;
	assert_int_equal(shca_context_suspend(host->context), -EAGAIN);
	shca_context_resume(host->context);
	assert_int_equal(serial_of(host), before);
}

static void a_visit_that_is_announced_late_does_not(void **state)
{
	u64 visit;
	struct end *host = open_host(&visit);
	u32 before = serial_of(host);

	assert_ok(shca_context_suspend(host->context));
	host->context->page->guests[0].visit = visit;
	assert_ok(shca_context_suspend(host->context));
	shca_context_resume(host->context);
	assert_int_not_equal(serial_of(host), before);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIMULATION(a_visit_under_way_keeps_the_keys),
		SIMULATION(a_visit_that_is_announced_late_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
