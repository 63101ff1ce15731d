# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs the examples of docs/guide/testing.md.

A block of sh must succeed, and print each line of the block of text that follows it. Any other
block is a file, which its first line names.
"""

import re
import shutil
from pathlib import Path

import harness

GUIDE = Path(__file__).parents[2] / "docs/guide/testing.md"


class Guide(harness.Case):
    def test_examples(self):
        shutil.copy(harness.TREE / "tests/guide/my-test", self.scratch)
        self.env["PATH"] = f"{self.softhca.parent}:/usr/bin:{self.env['PATH']}"
        blocks = re.findall(r"^```(\w+)\n(.*?)^```$", GUIDE.read_text(), re.MULTILINE | re.DOTALL)
        self.assertEqual(2 * len(blocks), GUIDE.read_text().count("```"))
        output = None
        for language, text in blocks:
            if language == "sh":
                output = self.finish(self.start(["sh", "-ec", f"exec 2>&1\n{text}"])).stdout
            elif language == "text":
                for line in text.splitlines():
                    self.assertIn(line, output)
            else:
                (self.scratch / text.splitlines()[0].removeprefix("# ")).write_text(text)
        self.assertTrue(output)
