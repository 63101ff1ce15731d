// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/copy/copy.h"

#include <sys/random.h>

#include "drivers/hosted/preload/memory/sys.h"

/* The kernel puts nothing in these 16 TiB unasked, and no sanitizer has shadow memory there. */
#define FIRST_ADDRESS ((uint64_t)1 << 46)
#define ADDRESSES ((uint64_t)1 << 44)

/* A smaller address space, or one that a checker has reserved, gets none. */
static struct shca_mm_cookie create(void)
{
	struct shca_mm_cookie cookie = { .pid = getpid() };
	uint64_t random[2];
	uintptr_t wanted, page;

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return cookie;
	wanted = shca_page_down(FIRST_ADDRESS + random[0] % ADDRESSES);
	page = shca_sys_anonymous(wanted, shca_page_size(), SHCA_PROT_RW, MAP_FIXED_NOREPLACE);
	if (!page)
		return cookie;
	/* A child could get its parent's id one day. */
	if (page != wanted || shca_sys(madvise, page, shca_page_size(), MADV_DONTFORK)) {
		shca_sys(munmap, page, shca_page_size());
		return cookie;
	}
	cookie.addr = page;
	cookie.token = ((struct shca_mm_cookie_page *)page)->token = random[1];
	return cookie;
}

struct shca_mm_cookie shca_own_mm_cookie(void)
{
	static struct shca_mm_cookie cookie;

	if (cookie.pid != getpid())
		cookie = create();
	return cookie;
}
