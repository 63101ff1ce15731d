# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The plot of latency and bandwidth by message size."""

from functools import partial
from pathlib import Path
from statistics import median
from typing import Callable

import plot
import programs
from compare import Plot, Row
from programs import MIB

SIZES = [8 << shift for shift in range(0, 21, 2)]
RUNS = 3


def count_for(size: int, most: int) -> int:
    return min(most, (1 << 30) // size)


def latency_us(program: str, size: int) -> float:
    return programs.perftest(program, size, count_for(size, 50_000), "latency", ())


def bandwidth(program: str, size: int) -> float:
    """Several times perftest's queue, whose first filling may be left to the driver."""
    return programs.gigabytes_per_second(program, size, max(count_for(size, 1_000_000), 512))


def series(name: str, measure: Callable[[int], float], smallest: int = 0) -> plot.Series:
    return plot.Series(name, [(size, median(measure(size) for _ in range(RUNS)))
                              for size in SIZES if size >= smallest], dashed=bool(smallest))


def rows(built: str) -> list[Row]:
    def panel(title: str, unit: str, kind: str, measure: Callable[[str, int], float],
              limit: plot.Series) -> plot.Panel:
        names = [f"ib_{verb}_{kind}" for verb in ("write", "send", "read")]
        return plot.Panel(title, plot.Axis("Bytes in a message", in_bytes=True),
                          plot.Axis(unit, log=True),
                          [*(series(name, partial(measure, name)) for name in names), limit])

    def draw(path: Path) -> None:
        line = programs.cache_line(built)
        plot.write(
            path,
            panel("Latency", "Microseconds", "lat", latency_us,
                  series("a cache line", lambda size: line() / 1e3, SIZES[0])),
            panel("Bandwidth", "GB/s", "bw", bandwidth,
                  series("memcpy", partial(programs.memcpy_gigabytes_per_second, built), MIB >> 9)))

    return [Plot("sizes", draw)]
