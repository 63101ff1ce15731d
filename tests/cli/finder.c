// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * test-finder PROGRAM KIND TEXT [thread]
 *
 * Passes a finding with two real stacks to softhca-finding, as the provider does. It is valid C++
 * too. The tests find lines by the comments at their ends.
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEPTH 32

static const char *words[3 + 2 * (2 + 2 * DEPTH) + 1];
static char offsets[sizeof(words) / sizeof(*words)][32], self[4096];
static volatile int count;

static __attribute__((noinline)) void add_stack(const char *title)
{
	void *addresses[DEPTH];
	int depth = backtrace(addresses, DEPTH), n = count, first = 0;
	Dl_info info;

	words[n++] = "--stack";
	words[n++] = title;
	/* Our own frame goes, and that of any sanitizer's backtrace(). */
	while (first < depth && addresses[first] != __builtin_return_address(0))
		first++;
	for (int i = first; i < depth; i++) {
		struct link_map *map;

		if (!dladdr1(addresses[i], &info, (void **)&map, RTLD_DL_LINKMAP))
			abort();
		words[n++] = *map->l_name ? map->l_name : self;
		sprintf(offsets[n], "%lx", (unsigned long)addresses[i] - map->l_addr);
		words[n] = offsets[n];
		n++;
	}
	count = n;
}

#ifdef __cplusplus
namespace ring
{
#endif

static inline __attribute__((always_inline)) void post(int slot)
{
	add_stack("posted at"); /* post */
	count = count + slot;
}

static __attribute__((noinline)) void *produce(void *unused)
{
	post(0); /* produce */
	return unused;
}

#ifdef __cplusplus
}
using namespace ring;
#endif

int main(int argc, char **argv)
{
	pthread_t thread;
	pid_t child;
	int status;

	if (argc < 4 || readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return 2;
	memcpy((void *)words, (void *)(argv + 1), 3 * sizeof(*words));
	count = 3;
	if (argc == 4)
		produce(NULL); /* main */
	else if (pthread_create(&thread, NULL, produce, NULL) || pthread_join(thread, NULL))
		return 2;
	add_stack("changed at"); /* change */
	if (posix_spawn(&child, words[0], NULL, NULL, (char **)words, environ) ||
	    waitpid(child, &status, 0) < 0)
		return 2;
	return status != 0;
}
