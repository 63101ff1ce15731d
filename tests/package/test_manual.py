# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The manual pages and --help."""

import re
import unittest

from commands import HELP, SOFTHCA, manual
from trees import FIRST_RELEASE, LAST_RELEASE, SOURCE, output

PAGE = SOURCE / "man/softhca.1"


class Manual(unittest.TestCase):
    def test_page_follows_help(self):
        page = PAGE.read_text()
        self.assertEqual(page, manual.refresh(SOFTHCA, page), "run ./dev manual")

    def test_every_command_is_listed(self):
        table = re.findall(r'{ "([a-z-]+)", \w+ }', (SOURCE / "tools/main.c").read_text())
        self.assertIn("run", table)
        self.assertCountEqual(manual.subcommands(HELP[()]), table)

    def test_every_option_reaches_the_page(self):
        """--usage lists them too, and the generator does not read that."""
        page = manual.refresh(SOFTHCA, PAGE.read_text())
        for words in HELP.keys() - {()}:
            section = page.partition(f".SS softhca {' '.join(words)}\n")[2].partition("\n.S")[0]
            for option in re.findall(r"\[(--[a-z-]+)[]=[]", output(SOFTHCA, *words, "--usage")):
                if option not in manual.COMMON_OPTIONS:
                    self.assertIn(manual.escape(option) + r"\fR", section, words)

    def test_every_command_has_an_example(self):
        for words, text in HELP.items():
            with self.subTest(words):
                self.assertRegex(text, rf"\nExamples?:\n(  .*\n)*  .*softhca {' '.join(words)}")

    def test_pages_are_well_formed(self):
        self.assertEqual(output("mandoc", "-Tlint", "-Wwarning", *PAGE.parent.iterdir()), "")

    def test_provider_page_names_the_releases(self):
        self.assertIn(f"v{FIRST_RELEASE} to v{LAST_RELEASE}", PAGE.with_suffix(".7").read_text())
