// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which fabric a command addresses. */
#include "tools/options.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "tools/command.h"

#define KEY_FABRIC 0x100

static error_t parse_fabric(int key, char *arg, struct argp_state *state)
{
	if (key != KEY_FABRIC)
		return ARGP_ERR_UNKNOWN;
	if (!*arg)
		argp_error(state, "--fabric needs a directory's name");
	*(const char **)state->input = arg;
	return 0;
}

const struct argp shca_fabric_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "fabric",
			  .key = KEY_FABRIC,
			  .arg = "DIR",
			  .doc = "Use the fabric in DIR" },
			{},
		},
	.parser = parse_fabric,
};

static __attribute__((noreturn)) void refuse(const char *path, const char *why)
{
	shca_die("cannot use the fabric %s: %s", path, why);
}

/* Resolves all but the last component, which must not be a link and need not exist. */
static char *make_absolute(const char *path)
{
	const char *name = basename(strdupa(path));
	bool is_dots = !strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, "/");
	char *resolved = realpath(is_dots ? path : dirname(strdupa(path)), NULL);
	char *absolute;

	if (!resolved)
		refuse(path, errno == ENOENT ? "its parent does not exist" : strerror(errno));
	if (is_dots)
		return resolved;
	absolute = shca_format("%s/%s", strcmp(resolved, "/") ? resolved : "", name);
	free(resolved);
	return absolute;
}

static char *checked(const char *name)
{
	char *path = make_absolute(name);
	const char *why;
	int fabric = shca_fabric_open(path, &why);

	if (fabric >= 0)
		close(fabric);
	else if (fabric != -ENOENT)
		refuse(path, why);
	else if (eaccess(dirname(strdupa(path)), W_OK | X_OK))
		refuse(path, shca_format("it cannot be created: %s", strerror(errno)));
	return path;
}

char *shca_choose_fabric(const char *name)
{
	char inherited[PATH_MAX];

	if (name)
		return checked(name);
	shca_fabric_resolve(getenv(SHCA_ENV_FABRIC), inherited);
	return checked(inherited);
}

uint64_t shca_random_token(void)
{
	uint64_t token;

	if (getrandom(&token, sizeof(token), 0) != sizeof(token))
		shca_die("cannot get a random number: %s", strerror(errno));
	return token;
}

char *shca_choose_private_fabric(void)
{
	const char *parent = getenv("TMPDIR");
	char *name, *path;

	if (!parent || eaccess(parent, W_OK | X_OK))
		parent = "/tmp";
	name = shca_format("%s/softhca-private-%016" PRIx64, parent, shca_random_token());
	path = checked(name);
	free(name);
	return path;
}
