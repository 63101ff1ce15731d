# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Traffic to copied memory, beside the system call that could carry it."""

import programs
from compare import Comparison, Row
from programs import Measure

STAGED = 4 << 10
PINGS = 50_000


def rows(built: str) -> list[Row]:
    def copies(way: str, size: int, count: int) -> Measure:
        return programs.figure("taskset", "-c", programs.cores()[1], f"{built}/copies", way,
                               str(size), str(count))

    def writes(name: str, size: int, count: int = 1) -> Comparison:
        return Comparison(f"copied, {name}", "ns", copies("write", size, count),
                          "process_vm_writev", copies("kernel", size, count), at_most=1.3,
                          placed=False)

    send = programs.with_variables(
        lambda: 1e3 * programs.perftest("ib_send_lat", STAGED, PINGS, "latency", ()),
        SOFTHCA_MEMORY="copy")
    return [writes("write, 8 B", 8), writes("write, 4 KiB", 4 << 10),
            writes("write, 64 KiB", 64 << 10), writes("write, 1 MiB", 1 << 20),
            writes("list of 16 writes, 8 B", 8, 16),
            Comparison("copied, ib_send_lat, 4 KiB", "ns", send, "process_vm_writev",
                       copies("kernel", STAGED, 1))]
