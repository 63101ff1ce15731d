# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The hosted driver's RoCE v2 beside Soft-RoCE, over one veth pair in the virtual machine."""

import os
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Optional, Sequence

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


def on_same_pair(privileged: bool) -> roce.Network:
    """Soft-RoCE has UDP port 4791 in the first namespace, so each host gets a macvlan on an end."""
    def start(stack: ExitStack) -> tuple[int, int]:
        unshare = ["unshare"] if privileged else ["unshare", "--map-root-user"]
        hosts = roce.start_host(stack, unshare), roce.start_host(stack, unshare)
        for host, adapter in zip(hosts, adapters()):
            end = Path(f"/sys/class/infiniband/{adapter}/parent").read_text().strip()
            roce.run_on(os.getpid(), f"ip link add link {end} name eth0 netns {host} type macvlan")
        return hosts

    return start


def rows(built: str) -> list[Row]:
    def row(name: str, unit: str, scale: float, command: Sequence[object],
            privileged: bool = True, at_least: Optional[float] = None) -> Comparison:
        hosted = roce.on_cable(built, *command)
        return Comparison(f"veth, {command[0]}{name}", unit,
                          lambda: scale * roce.between_hosts(hosted, on_same_pair(privileged)),
                          "Soft-RoCE", lambda: scale * on_soft_roce(*command), at_least=at_least,
                          rounds=3)

    stream = "ib_write_bw", "-m", 4096, "-s", roce.LARGE, "-n", 5000, "-N", "--output=bandwidth"
    ping_pong = "ib_send_lat", "-e", "-s", 8, "-n", 1000, "--output=latency"
    return [row(", 64 KiB", "MB/s", programs.MIB / 1e6, stream, at_least=1),
            row(", unprivileged", "MB/s", programs.MIB / 1e6, stream, privileged=False),
            row(" -e, 8 B", "us", 1, ping_pong)]
