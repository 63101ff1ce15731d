# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each wrong program of mistakes.c gets its finding and no other, and its twin gets none."""

import os
import re
import subprocess
from pathlib import Path

from harness import Case

PROGRAM = os.environ["MISTAKES"]
ROUNDS = int(os.environ.get("TEST_ROUNDS", 1))
MISTAKES = dict(line.split() for line in subprocess.check_output(PROGRAM, text=True).splitlines())
FINDING = re.compile(r"^softhca: (error|warning): ([a-z-]+): ", re.M)
TOP = Path(__file__).resolve().parents[2]


class Mistakes(Case):
    def check(self, mode, *arguments):
        return subprocess.run([self.softhca, "run", mode, "--", PROGRAM, *arguments], env=self.env,
                              capture_output=True, text=True, timeout=60)

    def try_each(self, *options, but=None):
        for name, kind in [row for row in MISTAKES.items() if row[1] != but] * ROUNDS:
            with self.subTest(name):
                twin = self.check("--check=strict", name, "right", *options)
                self.assertEqual((twin.returncode, FINDING.findall(twin.stderr)), (0, []),
                                 twin.stderr)

                wrong = self.check("--check", name, "wrong", *options)
                found = set(FINDING.findall(wrong.stderr))
                self.assertEqual([each for _, each in found], [kind], wrong.stderr)
                self.assertEqual(wrong.returncode, 122 if ("error", kind) in found else 0)
                self.assertRegex(wrong.stderr, rf"\b{name}\b.*mistakes\.c:\d+")

    def test_in_one_process(self):
        self.try_each()

    def test_by_wr_ex_to_another_process_with_copied_memory(self):
        self.env["SOFTHCA_MEMORY"] = "copy"
        self.try_each("wr_ex", "remote")

    def test_in_chaos(self):
        self.env["SOFTHCA_CHAOS"] = "1"
        # That program counts on an order between QPs, to learn that its SEND has been tried.
        self.try_each("remote", but="receiver-not-ready")

    def test_each_kind_has_a_program_and_an_entry(self):
        header = (TOP / "util/user/findings.h").read_text()
        manual = (TOP / "docs/reference/check.md").read_text()
        kinds = set(re.findall(r'KIND\(\w+, "([a-z-]+)"', header))
        self.assertEqual(set(MISTAKES.values()), kinds)
        self.assertEqual(set(re.findall(r"^\| `([a-z-]+)` \|", manual, re.M)), kinds)
