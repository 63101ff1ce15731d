# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs the PROGRAMS, their peers and their daemon under Memcheck."""

import os
import time
from pathlib import Path

import harness
from harness import Case, daemon_pid, has_ended, wait_for

harness.TIMEOUT = 600

OPTIONS = [
    "--leak-check=full",
    "--errors-for-leak-kinds=definite,indirect,possible",
    "--show-leak-kinds=definite,indirect,possible",
    "--error-markers=BEGIN-ERROR",
    # Threads that poll would otherwise starve the one that they wait for.
    "--fair-sched=yes",
    "--vgdb=no",
    "--read-inline-info=no",
    f"--suppressions={Path(__file__).resolve().parent / 'libnl.supp'}",
]
CLEAN = "ERROR SUMMARY: 0 errors"


class Suite(Case):
    def valgrind(self, name):
        return ["valgrind", *OPTIONS, f"--log-file={self.scratch}/{name}.%p"]

    def check_program(self, program):
        start = time.monotonic()
        process = self.start(
            [self.softhca, "run", *self.valgrind(program.name), program],
            TEST_DIVISOR=os.environ.get("TEST_DIVISOR", "1"))
        try:
            self.finish(process)
        finally:
            print(f"{program.name} took {time.monotonic() - start:.1f} s")

        # A peer that a test has killed leaves no summary.
        for log in self.scratch.glob(f"{program.name}.*"):
            text = log.read_text()
            self.assertFalse("BEGIN-ERROR" in text, text)
        self.check_summary(self.scratch / f"{program.name}.{process.pid}")

    def check_summary(self, log):
        text = log.read_text()
        self.assertTrue(CLEAN in text, text)

    def test_no_error_and_no_leak(self):
        # One daemon serves them all, since each start of Valgrind is slow.
        holder = self.hold("env", "-u", "SOFTHCA_STANDBY", *self.valgrind("daemon"),
                           "--trace-children=yes")
        daemon = daemon_pid(self.fabric)
        for program in map(Path, os.environ["PROGRAMS"].split(":")):
            with self.subTest(program.name):
                self.check_program(program)

        self.finish(holder)
        wait_for(lambda: has_ended(daemon), "the daemon to exit")
        log = self.scratch / f"daemon.{daemon}"
        self.check_summary(log)
        self.assertIn("All heap blocks were freed", log.read_text())
