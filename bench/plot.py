# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Writes line plots as SVG files, through gnuplot."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

WIDTH, PANEL_HEIGHT = 760, 380
# The background is transparent, so each of these has to show on both white and black.
INK = "#7d8590"
COLOURS = "#2f81f7", "#e8710a", "#2da44e", "#bf5af2", "#e5484d", "#12a5b8", "#b08800", INK
POINTS = 7, 5, 9, 13, 11, 6, 4, 8


@dataclass
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    dashed: bool = False
    # Series with the same style have the same colour and marks. By default, each has its own.
    style: int | None = None


@dataclass
class Axis:
    label: str
    log: bool = False
    # A logarithmic axis, marked 64, 1Ki, 1Mi.
    in_bytes: bool = False


@dataclass
class Panel:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]


def quoted(text: str) -> str:
    return "'" + " ".join(text.replace("'", "''").split()) + "'"


def axis_commands(name: str, axis: Axis) -> list[str]:
    if axis.in_bytes:
        scale = [f"set logscale {name} 2", f"set format {name} '%.0b%B'",
                 f"set autoscale {name}fix"]
    elif axis.log:
        scale = [f"set logscale {name} 10"]
    else:
        scale = ["set yrange [0:]"] if name == "y" else []
    return [f"set {name}label {quoted(axis.label)} textcolor '{INK}'", *scale]


def curve(index: int, series: Series) -> str:
    style = (index if series.style is None else series.style) % len(COLOURS)
    return (f"'-' title {quoted(series.name)} with linespoints linewidth 2 "
            f"linecolor '{COLOURS[style]}' dashtype {2 if series.dashed else 1} "
            f"pointtype {POINTS[style]} pointsize 0.5")


def panel_commands(panel: Panel) -> list[str]:
    commands = [
        "reset", "set lmargin 11", "set rmargin 26",
        f"set title {quoted(panel.title)} textcolor '{INK}'",
        f"set border 3 linecolor '{INK}'", f"set tics nomirror textcolor '{INK}'",
        f"set grid linecolor '{INK}' linewidth 0.3 dashtype 3",
        f"set key at screen 0.78, graph 1 left top Left reverse samplen 3 textcolor '{INK}'",
        *axis_commands("x", panel.x), *axis_commands("y", panel.y),
        "plot " + ", ".join(curve(*item) for item in enumerate(panel.series)),
    ]
    for series in panel.series:
        commands += [*(f"{x} {y}" for x, y in series.points), "e"]
    return commands


def write(path: Path, *panels: Panel) -> None:
    """Draws the panels one above another."""
    script = [f"set terminal svg size {WIDTH},{PANEL_HEIGHT * len(panels)} dynamic noenhanced "
              "font 'sans-serif,13'", f"set multiplot layout {len(panels)},1",
              *(command for panel in panels for command in panel_commands(panel)),
              "unset multiplot"]
    drawn = subprocess.run(["gnuplot", "--default-settings"], input="\n".join(script) + "\n",
                           stdout=subprocess.PIPE, encoding="utf-8", check=True)
    path.write_text(drawn.stdout, encoding="utf-8")
