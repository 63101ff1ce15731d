# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Holds C files, by their includes and their symbols, to the tables of a page.

One table says which folders each folder uses, one names the hooks by which a folder calls its
user, and one lists the files that call each other in a circle.
"""

import argparse
import graphlib
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Iterator

FOLDER_ROW = re.compile(r"^\| `([\w/.-]+)` \|[^|\n]*\|([^|\n]*)\|$", re.MULTILINE)
CIRCLE_ROW = re.compile(r"^\| (`[\w/-]+\.c`(?:, `[\w-]+\.c`)+) \|[^|\n]+\|$", re.MULTILINE)
HOOK_ROW = re.compile(r"^\| `(\w+_)\*` \|", re.MULTILINE)
NAME = re.compile(r"`(.*?)`")
INCLUDE = re.compile(r'^#include "(.*/.*)"', re.MULTILINE)
TAG = re.compile(r"\b(?:struct|union|enum) (\w+) \{")

Graph = dict[str, set[str]]
# For each file, the files whose symbols it uses, and which symbols.
Calls = dict[str, dict[str, list[str]]]


def reachable(start: str, graph: Graph | Calls) -> set[str]:
    found, pending = {start}, [start]
    while pending:
        new = set(graph.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found


def owner(path: str, names: set[str]) -> str:
    return max((name for name in names if path.startswith(name)), key=len, default="")


def may_use(user: str, used: str, table: Graph) -> bool:
    allowed = reachable(owner(user, set(table)), table)
    return owner(used, allowed | set(table)) in allowed


def symbols(path: Path, *options: str) -> tuple[set[str], set[str]]:
    """Those that it defines, and those that it needs. It can do without a weak one."""
    listing = subprocess.check_output(["nm", "-gP", *options, path], text=True)
    rows = re.findall(r"^([^@\s]+)\S* (\w)", listing, re.MULTILINE)
    return ({name for name, kind in rows if kind not in "Uvw"},
            {name for name, kind in rows if kind == "U"})


def find_objects(files: list[str], build: Path, module: Path | None) -> dict[str, Path]:
    found = {}
    if module:
        found = {file: module / (file[:-1] + "o") for file in files if file.endswith(".c")}
        found = {file: path for file, path in found.items() if path.exists()}
    # The tests compile some of the product's files again, further down the list.
    for entry in reversed(json.loads((build / "compile_commands.json").read_text())):
        output = re.findall(r" -o (\S+)", entry["command"])[0]
        found[os.path.relpath(entry["file"])] = Path(entry["directory"], output)
    return {file: found[file] for file in files if file in found}


def find_calls(objects: dict[str, Path], table: Graph, hooks: tuple[str, ...]) -> Calls:
    # The preload library defines some of libc's names, but those who call them mean libc.
    libc = subprocess.check_output(["cc", "-print-file-name=libc.so.6"], text=True).strip()
    foreign, _ = symbols(Path(libc), "--dynamic")
    definers, needs = defaultdict(list), {}
    for file, path in objects.items():
        defined, needs[file] = symbols(path)
        for symbol in defined - foreign:
            definers[symbol].append(file)

    calls: Calls = {file: {} for file in objects}
    for file in objects:
        for symbol in sorted(needs[file] & definers.keys()):
            # Two programs may each define a name. The caller's own is the nearer one.
            used = max(definers[symbol], key=lambda other: (
                may_use(file, other, table), len(os.path.commonpath([file, other]))))
            if not symbol.startswith(hooks) or may_use(file, used, table):
                calls[file].setdefault(used, []).append(symbol)
    return calls


def check_folders(files: list[str], calls: Calls, table: Graph) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter(table).prepare()
    except graphlib.CycleError as error:
        yield "the table is circular: " + " uses ".join(reversed(error.args[1]))
    for file in files:
        folder = owner(file, set(table))
        if not folder:
            yield f"{file}: its folder is not in the table"
            continue
        for header in INCLUDE.findall(Path(file).read_text()):
            if not may_use(file, header, table):
                yield f"{file}: {folder} may not include {header}"
        for used, names in calls.get(file, {}).items():
            if not may_use(file, used, table):
                yield f"{file}: {folder} may not use {used} ({', '.join(names)})"


def check_circles(calls: Calls, page: str) -> Iterator[str]:
    listed = set()
    for first, *others in map(NAME.findall, CIRCLE_ROW.findall(page)):
        listed.add(frozenset([first, *(str(Path(first).with_name(name)) for name in others)]))
    reach = {file: reachable(file, calls) for file in calls}
    groups = {frozenset(other for other in reach[file] if file in reach[other]) for file in calls}
    for circle in sorted(sorted(group) for group in groups - listed if len(group) > 1):
        yield "these call each other in a circle: " + " ".join(circle)
    for circle in sorted(sorted(group) for group in listed - groups):
        yield "these are listed as a circle, but are not one: " + " ".join(circle)


def check_tags(files: list[str]) -> Iterator[str]:
    places = defaultdict(list)
    for file in files:
        for tag in set(TAG.findall(Path(file).read_text())):
            places[tag].append(file)
    for tag, where in sorted(places.items()):
        if len(where) > 1:
            yield f"the type {tag} is defined more than once: {' '.join(where)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--module", type=Path, help="the tree in which the module was built")
    parser.add_argument("page", type=Path)
    parser.add_argument("build", type=Path, help="a directory in which the product was built")
    parser.add_argument("files", nargs="+")
    arguments = parser.parse_args()

    page, files = arguments.page.read_text(), arguments.files
    table = {folder: set(NAME.findall(uses)) for folder, uses in FOLDER_ROW.findall(page)}
    objects = find_objects(files, arguments.build, arguments.module)
    calls = find_calls(objects, table, tuple(HOOK_ROW.findall(page)))
    found = [*check_folders(files, calls, table), *check_circles(calls, page), *check_tags(files)]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
