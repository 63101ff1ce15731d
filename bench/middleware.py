# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""UCX and Open MPI, which have threads, beside the same on UCX's shared memory and on TCP."""

from functools import partial
from typing import Callable

import programs
from compare import Comparison, Row
from programs import MIB, Measure, size_name

LONG = 64 << 10
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "-n", "2", "--bind-to", "hwthread",
          "--use-hwthread-cpus", "--mca", "pml", "ucx", "--mca", "pml_ucx_devices", "any",
          "--mca", "pml_ucx_tls", "any"]


def beside_others(name: str, size: int, on: Callable[[str], Measure]) -> list[Row]:
    """`on` measures nanoseconds on the given transports of UCX."""
    row = partial(Comparison, f"{name}, {size_name(size)}", "ns", on("rc_v"))
    return [row("on shared memory", on("sm"), at_most=1 if size >= LONG else None, rounds=3),
            row("on TCP", on("tcp"), rounds=1)]


def ucx(test: str, size: int, count: int) -> list[Row]:
    def on(transports: str) -> Measure:
        # On TCP, a get waits for a target that polls only once a millisecond.
        return partial(programs.ucp_ns, test, transports, size,
                       count // 100 if transports == "tcp" else count)

    return beside_others(f"UCX {test}", size, on)


def rows(built: str) -> list[Row]:
    def mpi(work: str, size: int) -> list[Row]:
        return beside_others(f"Open MPI {work}", size, lambda transports: programs.figure(
            *MPIRUN, "-x", f"UCX_TLS={transports},self", f"{built}/ranks", work, str(size)))

    return [*ucx("ucp_put_lat", 8, 200_000), *ucx("ucp_get", 8, 50_000),
            *ucx("ucp_fadd", 8, 200_000), *ucx("tag_bw", LONG, 50_000), *ucx("tag_bw", MIB, 5_000),
            *(row for work in ("ping-pong", "allreduce") for size in (8, LONG, MIB)
              for row in mpi(work, size))]
