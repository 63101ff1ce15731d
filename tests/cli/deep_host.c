// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* deep-host LIBRARY...: opens each with RTLD_DEEPBIND, and runs the last one's main(). */
#include <dlfcn.h>
#include <err.h>
#include <stddef.h>

int main(int argc, char **argv)
{
	void *library = NULL;
	int (*run)(void);

	for (int i = 1; i < argc; i++) {
		library = dlopen(argv[i], (i % 2 ? RTLD_NOW : RTLD_LAZY) | RTLD_DEEPBIND);
		if (!library)
			errx(1, "%s", dlerror());
	}
	run = library ? dlsym(library, "main") : NULL;
	return run ? run() : 1;
}
