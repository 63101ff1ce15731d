# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Measures the hosted driver. It runs under `softhca run`."""

import sys
from importlib import import_module

import programs
from compare import options, report

# Each is a file here with `rows(built: str) -> list[Row]`, which measures nothing until asked.
SUBJECTS = [
    "direct",
    "surface",
    "crowds",
    "copied",
    "shared",
    "middleware",
    "checked",
    "set_up",
    "shaped",
    "managed",
    "qos",
    "roce",
    "sizes",
]


def main() -> int:
    chosen = options(__doc__)
    if len(set(programs.cores())) < 2:
        sys.exit("bench: two cores are needed")
    rows = [row for subject in SUBJECTS for row in import_module(subject).rows(chosen.programs)]
    return report(rows, chosen, programs.cache_line(chosen.programs))


if __name__ == "__main__":
    sys.exit(main())
