/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What becomes of a finding outside the checked process. softhca-finding makes a JSON object of it,
 * and softhca run collects those. Every string in one is printable UTF-8.
 *
 *	finding: kind, text, program, pid, stacks
 *	stack:   title, frames
 *	frame:   object, offset; function, file and line if known; uri of the file, or else the
 *object
 */
#ifndef SHCA_TOOLS_FINDINGS_FINDINGS_H
#define SHCA_TOOLS_FINDINGS_FINDINGS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "util/user/findings.h"

/* ---- kinds.c ---- */

struct shca_kind_info {
	const char *name;
	bool is_error;
	const char *hardware, *remedy;
};

/* The last has no name. */
extern const struct shca_kind_info shca_kinds[];

/* Returns NULL if there is none. */
const struct shca_kind_info *shca_kind_named(const char *name);

/* "error" or "warning", which are SARIF's words too. */
const char *shca_kind_level(const struct shca_kind_info *kind);

/* ---- frames.c ---- */

/*
 * Appends the frame of a return address, after those of the functions that were inlined there,
 * unless it is softhca's own. The name of the object must last.
 */
void shca_frames_add(json_t *frames, const char *object, uint64_t offset);

/* Removes the frames with which libc starts a program or a thread. */
void shca_frames_trim(json_t *frames);

/* ---- suppressions.c ---- */

struct shca_suppressions {
	char *text;
	json_t *rules;
};

/* Returns NULL, or a new string that says what is wrong. There are then no rules. */
char *shca_suppressions_read(struct shca_suppressions *suppressions, const char *path);
void shca_suppressions_free(struct shca_suppressions *suppressions);
bool shca_suppressions_match(const struct shca_suppressions *suppressions, const json_t *finding);

/* ---- collection.c ---- */

#define SHCA_SWEEPER "softhca-sweeper"

struct shca_collection {
	char *directory, *findings_path, *suppressions_path;
	FILE *findings;
	/* The sweeper removes the files when this closes. */
	int lifeline;
	pid_t sweeper;
};

/* Sets the variables through which later children report to us. The text may be NULL. May die. */
void shca_collection_begin(struct shca_collection *collection, const char *suppressions);

/*
 * Returns the different findings. Each has "processes" too: the program and pid of it and of its
 * repeats. "whole" tells whether all could be read.
 */
json_t *shca_collection_end(struct shca_collection *collection, bool *whole);

/* Appends to the collection of each run around us. Returns NULL, or a complaint in a new string. */
char *shca_collection_add(const json_t *finding);

/* ---- sarif.c ---- */

json_t *shca_sarif_uri(const char *path);

/* Of a collection's findings. "finished" is false if the command was cut short. */
json_t *shca_sarif_log(const json_t *findings, bool finished);

/* ---- verdict.c ---- */

struct shca_pending_verdict {
	enum shca_check_mode mode;
	const char *report_path;
	FILE *report;
	struct shca_collection collection;
};

/* The report and the text of the suppressions may be NULL. May die. */
void shca_verdict_begin(struct shca_pending_verdict *verdict, enum shca_check_mode mode,
			const char *report, const char *suppressions);

/* Prints the count, and writes the report. Returns what is to replace an exit status of 0. */
int shca_verdict_end(struct shca_pending_verdict *verdict, bool finished);

#endif
