# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The hosted driver's RoCE v2 beside Soft-RoCE, each over a veth pair in the virtual machine."""

from functools import cache
from pathlib import Path

import programs
import roce
from compare import Comparison, Row

SET_UP = Path(__file__).resolve().parent / "rxe-cable"


@cache
def adapters() -> list[str]:
    return programs.set_up(SET_UP)


def on_soft_roce(*command: object) -> float:
    port = programs.free_port()
    serve, call = (["taskset", "-c", core, *map(str, command), "-F", "-d", adapter, "-x", "1",
                    "-p", str(port)] for core, adapter in zip(programs.cores(), adapters()))
    return programs.last_number(programs.serve_and_call(serve, [*call, "127.0.0.1"],
                                                        lambda: programs.is_listening(port)))


def rows(built: str) -> list[Row]:
    def row(name: str, unit: str, scale: float, program: str, *options: object) -> Comparison:
        hosted = roce.on_cable(built, program, *options)
        return Comparison(f"veth, {program}{name}", unit,
                          lambda: scale * roce.between_hosts(hosted), "Soft-RoCE",
                          lambda: scale * on_soft_roce(program, *options), rounds=3)

    return [row(", 64 KiB", "MB/s", programs.MIB / 1e6, "ib_write_bw", "-m", 4096, "-s", roce.LARGE,
                "-n", 500, "-N", "--output=bandwidth"),
            row(" -e, 8 B", "us", 1, "ib_send_lat", "-e", "-s", 8, "-n", 1000, "--output=latency")]
