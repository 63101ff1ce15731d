# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Traffic to copied memory, beside the cache line and the system call that could carry it."""

from typing import Optional

import programs
from compare import Comparison, Row
from programs import MIB, Measure, size_name

STAGED = 4 << 10
PINGS = 50_000
LIST = 16
KERNEL = "process_vm_writev"


def rows(built: str) -> list[Row]:
    other_core, own_core = programs.cores()

    def copies(way: str, size: int, count: int, *owner_core: str) -> Measure:
        return programs.figure("taskset", "-c", own_core, f"{built}/copies", way, str(size),
                               str(count), *owner_core)

    def short(way: str) -> Comparison:
        return Comparison(f"copied, served, {way}, 8 B", "ns", copies(way, 8, 1, other_core),
                          "cache line", programs.cache_line(built), at_most=3.5)

    def served(way: str, size: int, near: Optional[float] = None,
               far: Optional[float] = None) -> Comparison:
        return Comparison(f"copied, served, {way}, {size_name(size)}", "ns",
                          copies(way, size, 1, other_core), KERNEL,
                          copies("kernel", size, 1, other_core), at_most=near, far_at_most=far)

    def asleep(name: str, size: int, count: int = 1) -> Comparison:
        return Comparison(f"copied, asleep, {name}, {size_name(size)}", "ns",
                          copies("write", size, count), KERNEL, copies("kernel", size, count),
                          placed=False)

    def same_core(size: int) -> Comparison:
        return Comparison(f"copied, polling on the same core, write, {size_name(size)}", "ns",
                          copies("write", size, 1, own_core), KERNEL,
                          copies("kernel", size, 1, own_core), placed=False)

    stream = copies("stream", 8, LIST, other_core)
    send = programs.with_variables(
        lambda: 1e3 * programs.perftest("ib_send_lat", STAGED, PINGS, "latency", ()),
        SOFTHCA_MEMORY="copy")
    return [*(short(way) for way in ("write", "read", "add")),
            Comparison("copied, served, a stream of writes, 8 B", "ns", lambda: stream() / LIST,
                       KERNEL, copies("kernel", 8, 1, other_core), at_most=1 / 8, far_at_most=1),
            *(served("write", size) for size in (300, 4 << 10, 20_000, 64 << 10)),
            *(served(way, MIB, 1 / 2, 1 / 1.4) for way in ("write", "read", "send")),
            *(asleep("write", size) for size in (8, 4 << 10, 64 << 10, MIB)),
            asleep(f"list of {LIST} writes", 8, LIST), same_core(8), same_core(MIB),
            Comparison("copied, ib_send_lat, 4 KiB", "ns", send, KERNEL,
                       copies("kernel", STAGED, 1))]
