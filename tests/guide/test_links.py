# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The manual's links, the source paths that it names, and the source's references to it."""

import re
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
INDEX = TOP / "docs/README.md"
MANUAL = sorted(INDEX.parent.glob("*/*.md"))
PAGES = [*TOP.glob("*.md"), INDEX, *MANUAL]
FOLDERS = ("bench", "cmake", "debian", "docs", "drivers", "kernel-abi", "man", "providers",
           "redhat", "scripts", "tests", "tools", "transport", "util")


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}


def links(page):
    """Gives the file and the anchor of each relative link."""
    return [((page.parent / name).resolve() if name else page, anchor)
            for name, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", prose(page))]


class Links(unittest.TestCase):
    def test_links_lead_somewhere(self):
        for page in PAGES:
            for target, anchor in links(page):
                with self.subTest(page=page, target=target):
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_every_page_is_listed(self):
        self.assertTrue(MANUAL)
        for listing in (INDEX, TOP / "README.md"):
            self.assertEqual(set(MANUAL) - {target for target, _ in links(listing)}, set(), listing)

    def test_source_paths_exist(self):
        named = [(page, path) for page in PAGES
                 for path in re.findall(rf"`((?:{'|'.join(FOLDERS)})/[^` ]*)`", prose(page))]
        self.assertTrue(named)
        self.assertEqual([(page, path) for page, path in named if not (TOP / path).exists()], [])

    def test_pages_that_the_source_names_exist(self):
        files = [file for folder in FOLDERS for file in (TOP / folder).rglob("*") if file.is_file()]
        named = [(file, path) for file in files
                 for path in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(errors="replace"))]
        self.assertTrue(named)
        self.assertEqual([(file, path) for file, path in named if not (TOP / path).exists()], [])
