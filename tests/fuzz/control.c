// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes the requests of the softhca command. Each handler of the daemon's control.c has a step. */
#include <jansson.h>

#include "tests/fuzz/verbs.h"

#define TOOL 2

/* The arguments have ' in place of ". */
static void control(const char *name, const char *arguments, enum enclosure enclosure)
{
	char text[MAX_MESSAGE];
	const int size =
		snprintf(text, sizeof(text), "{'name':'%s','arguments':%s}", name, arguments);
	json_t *reply;

	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	ASK(TOOL, SHCA_REQ_CONTROL, enclosure, { text, size });
	reply = json_loadfd(daemon_reply_file(), 0, NULL);
	if (json_object_get(reply, "error"))
		fprintf(stderr, "%s: %s\n", text,
			json_string_value(json_object_get(reply, "error")));
	insist(reply && !json_object_get(reply, "error"));
	json_decref(reply);
}

void run_script(bool ethernet)
{
	static const struct shca_hello hello = { SHCA_PROTOCOL };
	struct user users[2];

	open_users(users, ethernet);
	ASK(TOOL, SHCA_REQ_HELLO, NO_FILE, PART(hello));
	allow_edits();
	control("status", "{}", NO_FILE);
}
