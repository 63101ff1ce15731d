# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What --check costs."""

import time
from functools import partial

import programs
from compare import Comparison, Row
from middleware import MPIRUN
from programs import Measure

PINGS = 5_000
SIZE = 64 << 10
WRITES = 20_000


def checked(measure: Measure) -> Measure:
    return programs.with_variables(measure, SOFTHCA_CHECK="1")


def rows(built: str) -> list[Row]:
    def mpi_job() -> float:
        start = time.monotonic()
        programs.output_of([*MPIRUN, "-x", "UCX_TLS=rc_v,self",
                            f"{built}/../tests/applications/test-collectives"])
        return 1e3 * (time.monotonic() - start)

    return [
        Comparison("checked, ib_send_lat, 8 B", "ns",
                   checked(partial(programs.latency_ns, "ib_send_lat", PINGS)), "eventfd wake-up",
                   programs.figure(f"{built}/limits", "wake", *programs.cores()), at_most=10,
                   placed=False, rounds=3),
        Comparison("checked, ib_write_bw, 64 KiB", "GB/s",
                   checked(partial(programs.gigabytes_per_second, "ib_write_bw", SIZE, WRITES)),
                   "memcpy", partial(programs.memcpy_gigabytes_per_second, built, SIZE),
                   at_least=0.1, placed=False, rounds=3),
        Comparison("checked, an MPI job of collectives", "ms", checked(mpi_job), "unchecked",
                   mpi_job, at_most=3, placed=False, rounds=3),
    ]
