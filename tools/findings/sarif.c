// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Findings in OASIS's Static Analysis Results Interchange Format, version 2.1.0. */
#include "tools/findings/findings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"

#define SCHEMA \
	"https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

json_t *shca_sarif_uri(const char *path)
{
	char *uri = malloc(sizeof("file://") + strlen(path) * strlen("%00")), *end;
	json_t *string;

	if (!uri)
		shca_die("out of memory");
	end = stpcpy(uri, *path == '/' ? "file://" : "");
	for (const unsigned char *c = (const unsigned char *)path; *c; c++)
		end += sprintf(end, isalnum(*c) || strchr("/-._~", *c) ? "%c" : "%%%02X", *c);
	string = json_string(uri);
	free(uri);
	return string;
}

/* Single braces would be placeholders. */
static json_t *message_of(const char *text)
{
	char *doubled = malloc(2 * strlen(text) + 1), *end = doubled;
	json_t *message;

	if (!doubled)
		shca_die("out of memory");
	for (; *text; text++) {
		if (*text == '{' || *text == '}')
			*end++ = *text;
		*end++ = *text;
	}
	message = json_pack("{ss%}", "text", doubled, (size_t)(end - doubled));
	free(doubled);
	return message;
}

static json_t *rule_of(const struct shca_kind_info *kind)
{
	return json_pack("{ss so so so s{ss}}", "id", kind->name, "shortDescription",
			 message_of(kind->name), "fullDescription", message_of(kind->hardware),
			 "help", message_of(kind->remedy), "defaultConfiguration", "level",
			 shca_kind_level(kind));
}

static json_t *location_of(const json_t *frame)
{
	json_t *function = json_object_get(frame, "function");
	json_t *line = json_object_get(frame, "line");
	json_t *physical = json_pack("{s{ss} s{sO}}", "artifactLocation", "uri",
				     shca_member_text(frame, "uri"), line ? "region" : "address",
				     line ? "startLine" : "relativeAddress",
				     line ?: json_object_get(frame, "offset"));
	json_t *logical = function ? json_pack("[{sO ss}]", "fullyQualifiedName", function, "kind",
					       "function") :
				     NULL;

	return json_pack("{so so*}", "physicalLocation", physical, "logicalLocations", logical);
}

/* verbs.h, the C++ library and their like inline functions into the caller. */
static bool is_programs_own(const json_t *frame)
{
	const char *file = shca_member_text(frame, "file");

	return shca_member_number(frame, "line") && !strstr(file, "/usr/include/") &&
	       !strstr(file, "/include/infiniband/") && !strstr(file, "/include/rdma/") &&
	       !strstr(shca_member_text(frame, "object"), "/libibverbs.so");
}

/* The frame to show for a stack, or NULL if it is empty. */
static const json_t *chief_frame(const json_t *stack)
{
	const json_t *frames = json_object_get(stack, "frames"), *frame;
	size_t i;

	json_array_foreach(frames, i, frame)
		if (is_programs_own(frame))
			return frame;
	return json_array_get(frames, 0);
}

static json_t *stack_of(const json_t *stack)
{
	json_t *frames = json_array(), *frame;
	size_t i;

	json_array_foreach(json_object_get(stack, "frames"), i, frame)
		json_array_append_new(frames,
				      json_pack("{so ss}", "location", location_of(frame), "module",
						shca_member_text(frame, "object")));
	return json_pack("{so so}", "message", message_of(shca_member_text(stack, "title")),
			 "frames", frames);
}

static json_t *result_of(const json_t *finding)
{
	const struct shca_kind_info *kind = shca_kind_named(shca_member_text(finding, "kind"));
	json_t *locations = json_array(), *related = json_array(), *stacks = json_array();
	json_t *processes = json_object_get(finding, "processes"), *stack;
	size_t i;

	json_array_foreach(json_object_get(finding, "stacks"), i, stack) {
		const json_t *frame = chief_frame(stack);
		json_t *location;

		if (!frame)
			continue;
		location = location_of(frame);
		json_object_set_new(location, "id", json_integer((json_int_t)i));
		json_object_set_new(location, "message",
				    message_of(shca_member_text(stack, "title")));
		json_array_append_new(json_array_size(locations) ? related : locations, location);
		json_array_append_new(stacks, stack_of(stack));
	}
	/* Code scanning services want a file for every result. */
	if (!json_array_size(locations))
		json_array_append_new(
			locations,
			json_pack("{s{s{so}}}", "physicalLocation", "artifactLocation", "uri",
				  shca_sarif_uri(shca_member_text(finding, "program"))));
	return json_pack("{ss si ss so so so so sI s{sO}}", "ruleId", kind->name, "ruleIndex",
			 (int)(kind - shca_kinds), "level", shca_kind_level(kind), "message",
			 message_of(shca_member_text(finding, "text")), "locations", locations,
			 "relatedLocations", related, "stacks", stacks, "occurrenceCount",
			 (json_int_t)json_array_size(processes), "properties", "processes",
			 processes);
}

json_t *shca_sarif_log(const json_t *findings, bool finished)
{
	json_t *rules = json_array(), *results = json_array(), *finding;
	size_t i;

	for (const struct shca_kind_info *kind = shca_kinds; kind->name; kind++)
		json_array_append_new(rules, rule_of(kind));
	json_array_foreach(findings, i, finding)
		json_array_append_new(results, result_of(finding));
	return json_pack("{ss ss s[{s{s{ss ss so}} s[{sb}] so}]}", "$schema", SCHEMA, "version",
			 "2.1.0", "runs", "tool", "driver", "name", "softhca", "version",
			 SHCA_VERSION, "rules", rules, "invocations", "executionSuccessful",
			 finished, "results", results);
}
