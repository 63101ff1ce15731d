# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Holds the includes of C files to the table of folders in a page.

Usage: layers.py PAGE FILE...
"""

import re
import sys
from pathlib import Path
from typing import Iterator

ROW = re.compile(r"^\| `([\w/-]+/)` \|[^|\n]*\|([^|\n]*)\|$", re.MULTILINE)
INCLUDE = re.compile(r'^#include "(.*/.*)"', re.MULTILINE)

Table = dict[str, list[str]]


def read_table(page: Path) -> Table:
    return {folder: re.findall(r"`(.*?)`", uses) for folder, uses in ROW.findall(page.read_text())}


def owner(path: str, names: set[str]) -> str:
    return max((name for name in names if path.startswith(name)), key=len, default="")


def usable(name: str, table: Table) -> set[str]:
    return {name}.union(*(usable(used, table) for used in table.get(name, [])))


def may_include(folder: str, header: str, table: Table) -> bool:
    allowed = usable(folder, table)
    return owner(header, allowed | set(table)) in allowed


def complaints(path: str, table: Table) -> Iterator[str]:
    folder = owner(path, set(table))
    if not folder:
        yield f"{path}: its folder is not in the table"
        return
    for header in INCLUDE.findall(Path(path).read_text()):
        if not may_include(folder, header, table):
            yield f"{path}: {folder} may not use {header}"


def main() -> None:
    table = read_table(Path(sys.argv[1]))
    found = [complaint for path in sys.argv[2:] for complaint in complaints(path, table)]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
