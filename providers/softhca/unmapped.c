// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "providers/softhca/unmapped.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "providers/softhca/provider.h"

/* Contexts beyond these go unexplained. An array needs no lock, in a handler or across a fork. */
#define MAX_CONTEXTS 1024

static struct shca_context *contexts[MAX_CONTEXTS];

static const struct shca_region *find_region(struct shca_context *context, u64 addr)
{
	struct shca_local_region *local;
	u32 index;

	shca_table_for_each(&context->regions, index, local)
		if (local->region.pd != SHCA_NO_PD &&
		    shca_range_holds(local->region.addr, local->region.length, addr, 1))
			return &local->region;
	return NULL;
}

static void explain(const siginfo_t *info)
{
	const struct shca_region *region = NULL;
	char line[256];
	int length;

	for (int i = 0; i < MAX_CONTEXTS && !region; i++) {
		struct shca_context *context = shca_load_acquire(&contexts[i]);

		if (context)
			region = find_region(context, (uintptr_t)info->si_addr);
	}
	if (!region)
		return;
	length = snprintf(
		line, sizeof(line),
		"softhca: fault at %p: the program %s memory that is still registered (lkey %#x, %llu bytes at %#llx)\n",
		info->si_addr, info->si_code == SEGV_MAPERR ? "unmapped" : "protected", region->key,
		region->length, region->addr);
	(void)!write(STDERR_FILENO, line, length);
}

/* A later handler may pass a fault on to this one, which then stands for the default action. */
static void on_fault(int number, siginfo_t *info, void *unused)
{
	signal(number, SIG_DFL);
	if (info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR)
		explain(info); /* and the instruction faults again */
	else
		raise(number);
}

void shca_explain_faults(struct shca_context *context)
{
	const struct sigaction ours = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	struct sigaction current;

	for (int i = 0; i < MAX_CONTEXTS && !shca_cas(&contexts[i], NULL, context); i++)
		;
	if (!sigaction(SIGSEGV, NULL, &current) && current.sa_handler == SIG_DFL)
		sigaction(SIGSEGV, &ours, NULL);
}

void shca_stop_explaining_faults(struct shca_context *context)
{
	for (int i = 0; i < MAX_CONTEXTS; i++)
		if (shca_load(&contexts[i]) == context)
			shca_store(&contexts[i], NULL);
}
