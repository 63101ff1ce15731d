# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Prints the command's manual page, with its COMMANDS section made afresh from --help.

Usage: manual.py SOFTHCA PAGE

The page is kept in the repository, because a cross-compiled command cannot be run.
"""

import itertools
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator

BEGIN = '.\\" "./dev manual" writes the lines from here\n'
END = '.\\" to here.\n'
OPTION = re.compile(r" {2,6}((?:-\S, )?--\S+)(?: +(.*))?")
COMMON_OPTIONS = ("--help", "--usage", "--version")


def read_help(command: list[str]) -> str:
    """Gives each paragraph and each option on one line."""
    unwrapped = "rmargin=2000,opt-doc-col=60,no-dup-args-note"
    return subprocess.check_output([*command, "--help"], text=True,
                                   env={"ARGP_HELP_FMT": unwrapped})


def subcommands(text: str) -> list[str]:
    table = re.search(r"^Commands:\n((?:  .*\n)+)", text, re.MULTILINE)
    return re.findall(r"^  ([a-z][a-z-]*) ", table[1], re.MULTILINE) if table else []


def walk(command: list[str]) -> Iterator[tuple[list[str], str]]:
    """Gives the words and the help of each command below this one."""
    text = read_help(command)
    for name in subcommands(text):
        own = read_help([*command, name])
        if own != text:
            yield [*command[1:], name], own
            yield from walk([*command, name])


def escape(text: str) -> str:
    for plain, roff in (("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga")):
        text = text.replace(plain, roff)
    return r"\&" + text if text.startswith(".") else text


def kind_of(line: str) -> str:
    if line.startswith(("Usage: ", "  or:  ")):
        return "usage"
    if OPTION.fullmatch(line):
        return "option"
    if line.startswith("  "):
        return "literal"
    return "text" if line.strip() else "blank"


def prose(line: str) -> list[str]:
    words = escape(line.strip())
    return [piece if piece[0] != "." else r"\&" + piece
            for piece in re.findall(r"\S.{0,70}(?= |$)|\S+", words)]


def format_option(line: str) -> list[str]:
    match = OPTION.fullmatch(line)
    assert match
    if match[1].endswith(COMMON_OPTIONS):
        return []
    heading = re.sub(r"^([^[=]+)", r"\\fB\1\\fR", escape(match[1]))
    return [".TP", re.sub(r"=([A-Z]+)", r"=\\fI\1\\fR", heading), *prose(match[2] or "")]


def format_help(words: list[str], text: str) -> Iterator[str]:
    yield f".SS softhca {' '.join(words)}"
    for kind, lines in itertools.groupby(text.splitlines(), kind_of):
        if kind == "usage":
            yield from (".nf", *(rf"\fB{escape(line[7:])}\fR" for line in lines), ".fi")
        elif kind == "option":
            for line in lines:
                yield from format_option(line)
        elif kind == "literal":
            yield from (".IP", ".EX", *(escape(line[2:]) for line in lines), ".EE")
        elif kind == "text":
            yield from (".PP", *prose(" ".join(lines)))


def refresh(softhca: str, page: str) -> str:
    lines = [line for words, text in walk([softhca]) for line in format_help(words, text)]
    return page[:page.index(BEGIN)] + BEGIN + "\n".join(lines) + "\n" + page[page.index(END):]


if __name__ == "__main__":
    sys.stdout.write(refresh(sys.argv[1], Path(sys.argv[2]).read_text()))
