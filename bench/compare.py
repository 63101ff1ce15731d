# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Measures softhca beside a yardstick, round after round, and prints the ratios."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Callable, Optional, Sequence

from programs import Measure, RunFailed

DOCS = Path(__file__).resolve().parent.parent / "docs/reference"

# The host of a virtual machine may move its cores between near and far at any moment.
SAME_PLACE = 1.3
ATTEMPTS_PER_ROUND = 5
# Cores between which a cache line takes longer are far apart.
FAR_NS = 150


@dataclass
class Comparison:
    name: str
    unit: str
    measure: Measure
    yardstick_name: str
    yardstick: Measure
    at_most: Optional[float] = None
    at_least: Optional[float] = None
    # For a slow row: the most rounds that it keeps.
    rounds: Optional[int] = None
    # Whether the figure depends on how far apart the cores are.
    placed: bool = True
    # What takes the place of `at_most` for cores that are far apart.
    far_at_most: Optional[float] = None

    def verdict(self, ratio: float, line_ns: float) -> str:
        at_most = self.far_at_most if self.far_at_most and line_ns > FAR_NS else self.at_most
        if at_most is not None:
            return f"<= {at_most:<4.3g} {'met' if ratio <= at_most else 'MISSED'}"
        if self.at_least is not None:
            return f">= {self.at_least:<4} {'met' if ratio >= self.at_least else 'MISSED'}"
        return ""


@dataclass
class Plot:
    """`draw` measures, and writes docs/reference/NAME.svg."""
    name: str
    draw: Callable[[Path], None]


Row = Comparison | Plot


@dataclass
class Round:
    line_ns: float
    value: float
    yardstick: float


def steady_rounds(comparison: Comparison, count: int, probe: Optional[Measure]) -> list[Round]:
    """Drops each round in which the probe's answer changed, or a program failed."""
    rounds: list[Round] = []
    for _ in range(count * ATTEMPTS_PER_ROUND):
        probes: list[float] = []
        values = []
        try:
            for measure in comparison.yardstick, comparison.measure:
                probes.append(probe() if probe else 1)
                values.append(measure())
            probes.append(probe() if probe else 1)
        except RunFailed as failure:
            print(f"bench: dropped a round: {failure}", file=sys.stderr)
            continue
        if max(probes) < SAME_PLACE * min(probes):
            rounds.append(Round(median(probes), values[1], values[0]))
        if len(rounds) == count:
            break
    return rounds


def by_placement(rounds: list[Round]) -> list[list[Round]]:
    groups: list[list[Round]] = []
    for item in sorted(rounds, key=lambda item: item.line_ns):
        if not groups or item.line_ns > 2 * groups[-1][0].line_ns:
            groups.append([])
        groups[-1].append(item)
    return groups


def print_row(*fields: str) -> None:
    print("{:<50} {:>7} {:>6} {:>13}  {:<17} {:>13} {:>7}  {}".format(*fields), flush=True)


def options(description: Optional[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--programs", help="the directory of the built bench programs")
    parser.add_argument("--rounds", type=int, default=5, help="rounds to keep for each row")
    parser.add_argument("--plots", action="store_true",
                        help="draw the plots in docs/reference/ instead")
    parser.add_argument("--list", action="store_true", help="only print the rows' names")
    parser.add_argument("only", nargs="*", help="run only the rows that contain one of these")
    chosen = parser.parse_intermixed_args()
    if chosen.rounds < 1:
        parser.error("--rounds must be at least 1")
    return chosen


def compare(comparison: Comparison, count: int, probe: Optional[Measure]) -> bool:
    probe = probe if comparison.placed else None
    rounds = steady_rounds(comparison, min(count, comparison.rounds or count), probe)
    if not rounds:
        print(f"bench: no steady round of {comparison.name}", file=sys.stderr)
    for group in by_placement(rounds):
        ratio = median(item.value / item.yardstick for item in group)
        print_row(comparison.name,
                  f"{median(item.line_ns for item in group):.0f}" if probe else "-",
                  str(len(group)),
                  f"{median(item.value for item in group):.1f} {comparison.unit}",
                  comparison.yardstick_name,
                  f"{median(item.yardstick for item in group):.1f} {comparison.unit}",
                  f"{ratio:.3g}", comparison.verdict(ratio, group[0].line_ns))
    return bool(rounds)


def draw(plot: Plot) -> bool:
    path = DOCS / f"{plot.name}.svg"
    try:
        plot.draw(path)
    except RunFailed as failure:
        print(f"bench: no plot of {plot.name}: {failure}", file=sys.stderr)
        return False
    print(f"wrote {path}", flush=True)
    return True


def report(rows: Sequence[Row], chosen: argparse.Namespace, probe: Optional[Measure]) -> int:
    """Returns the exit status, which says only whether everything could be measured."""
    rows = [row for row in rows if isinstance(row, Plot) == chosen.plots
            and (not chosen.only or any(part in row.name for part in chosen.only))]
    if chosen.list:
        print(*(f"{row.name}\n" for row in rows), sep="", end="")
        return 0
    if rows and not chosen.plots:
        print_row("work", "line ns", "rounds", "softhca", "beside", "", "ratio", "target")
    done = [draw(row) if isinstance(row, Plot) else compare(row, chosen.rounds, probe)
            for row in rows]
    return 0 if all(done) else 1
