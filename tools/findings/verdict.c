// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a checked run makes of its command's findings: a count, a report and an exit status. */
#include "tools/findings/findings.h"

#include <errno.h>
#include <string.h>

#include "tools/command.h"

#define CANNOT_REPORT "cannot write the report %s: %s"

void shca_verdict_begin(struct shca_pending_verdict *verdict, enum shca_check_mode mode,
			const char *report, const char *suppressions)
{
	verdict->mode = mode;
	verdict->report_path = report;
	/* Now, so that a wrong name wastes no run, and an old report cannot pass for this one. */
	verdict->report = report ? fopen(report, "we") : NULL;
	if (report && !verdict->report)
		shca_die(CANNOT_REPORT, report, strerror(errno));
	shca_collection_begin(&verdict->collection, suppressions);
}

/* By its name again, since the command may have cleaned the directory. */
static bool write_report(struct shca_pending_verdict *verdict, const json_t *findings,
			 bool finished)
{
	json_t *log = shca_sarif_log(findings, finished);
	FILE *file = fopen(verdict->report_path, "we");
	bool written = file && !json_dumpf(log, file, JSON_INDENT(2)) && fputc('\n', file) != EOF;

	if ((file && fclose(file)) || !written) {
		shca_warn(CANNOT_REPORT, verdict->report_path, strerror(errno));
		written = false;
	}
	/* Only now, or the reader of a FIFO would have seen its end. */
	fclose(verdict->report);
	json_decref(log);
	return written;
}

int shca_verdict_end(struct shca_pending_verdict *verdict, bool finished)
{
	size_t i, errors = 0, warnings;
	json_t *findings, *finding;
	bool sound;

	findings = shca_collection_end(&verdict->collection, &sound);
	json_array_foreach(findings, i, finding)
		errors += shca_kind_named(shca_member_text(finding, "kind"))->is_error;
	warnings = json_array_size(findings) - errors;
	if (!sound)
		shca_warn("--check: some findings were lost; the disk may be full");
	if (verdict->report)
		sound &= write_report(verdict, findings, finished && sound);
	json_decref(findings);
	shca_warn("--check: %zu error%s, %zu warning%s", errors, errors == 1 ? "" : "s", warnings,
		  warnings == 1 ? "" : "s");
	if (errors || (warnings && verdict->mode == SHCA_CHECK_STRICT))
		return SHCA_EXIT_FINDINGS;
	return sound ? 0 : SHCA_EXIT_FAILURE;
}
