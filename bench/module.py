# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock perftest and fio on the module, beside Soft-RoCE. It runs in the virtual machine."""

import sys
from functools import partial

import programs
import soft_roce
import storage
import surface
from compare import Comparison, options, report

SOFTHCA = "-d", "softhca0"
SOFT_ROCE = "-d", "rxe0", "-x", "1"
LARGE = 64 << 10


def latency(program: str) -> Comparison:
    return Comparison(f"module {program}, 8 B", "ns",
                      partial(programs.latency_ns, program, 20_000, *SOFTHCA),
                      "Soft-RoCE", partial(programs.latency_ns, program, 2_000, *SOFT_ROCE),
                      at_most=0.1)


def bandwidth(program: str) -> Comparison:
    def measure(count: int, device: tuple[str, ...]) -> float:
        return programs.gigabytes_per_second(program, LARGE, count, *device) * 1e3

    return Comparison(f"module {program}, 64 KiB", "MB/s", partial(measure, 5_000, SOFTHCA),
                      "Soft-RoCE", partial(measure, 300, SOFT_ROCE), at_least=10)


if __name__ == "__main__":
    chosen = options(__doc__)
    # Storage comes last, as it leaves OpenSM running.
    sys.exit(report([latency("ib_write_lat"), latency("ib_send_lat"), bandwidth("ib_write_bw"),
                     *surface.module_rows(chosen.programs),
                     *soft_roce.rows(chosen.programs), *storage.rows()], chosen, None))
