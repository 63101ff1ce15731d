# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Bash completion, given the words as bash splits them."""

import re

import harness
from commands import HELP, SOFTHCA, manual
from trees import SOURCE, output

COMPLETE = """
source "$0"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_softhca "$1" "${@: -1}" "${@: -2:1}"
printf '%s\\n' "${COMPREPLY[@]}"
"""


class Completion(harness.Case):
    def complete(self, *words):
        lines = output("bash", "-c", COMPLETE, SOURCE / "tools/completion.bash", SOFTHCA, *words,
                       cwd=self.scratch).splitlines()
        return sorted(filter(None, lines))

    def test_every_command_and_option(self):
        for words, text in HELP.items():
            with self.subTest(words):
                options = re.findall(r"\[(--[a-z-]+)[]=[]", output(SOFTHCA, *words, "--usage"))
                self.assertEqual(self.complete(*words, "--"), sorted(options))
                if manual.subcommands(text):
                    self.assertEqual(self.complete(*words, ""), sorted(manual.subcommands(text)))

    def test_prefixes(self):
        self.assertEqual(self.complete("doc"), ["doctor"])
        self.assertEqual(self.complete("run", "--private", "--fab"), ["--fabric"])

    def test_values_in_both_forms(self):
        self.assertEqual(self.complete("run", "--memory", "c"), ["copy"])
        self.assertEqual(self.complete("run", "--memory", "=", "c"), ["copy"])
        self.assertEqual(self.complete("run", "--memory", "="), ["auto", "copy", "map"])
        self.assertEqual(self.complete("run", "--memory", "=", "map", "--priv"), ["--private"])

    def test_offered_values_are_accepted(self):
        for option in ("--memory", "--link-layer"):
            values = self.complete("env", option, "")
            self.assertGreater(len(values), 1)
            for value in values:
                self.call("env", option, value)

    def test_directories(self):
        (self.scratch / "my fabric").mkdir()
        (self.scratch / "my file").touch()
        self.assertEqual(self.complete("status", "--fabric", "my"), ["my fabric"])

    def test_the_command_that_is_run(self):
        for before in ([], ["--"], ["--memory", "map"], ["--private", "--"]):
            self.assertIn("ibv_devinfo", self.complete("run", *before, "ibv_devi"))
        self.assertEqual(self.complete("run", "touch", "x", "--priv"), [])
        self.assertEqual(list(self.scratch.iterdir()), [])
