# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""RoCE v2 between two network namespaces, beside plain UDP on the same cable."""

import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Sequence

import programs
from compare import Comparison, Row
from programs import MIB, RunFailed

SERVER = "10.9.0.2"
PORT = 18515
LARGE = 64 << 10
# The BTH and the ICRC.
HEADERS = 16


def enter(host: int) -> list[str]:
    return ["nsenter", f"--target={host}", "--user", "--net", "--preserve-credentials"]


def start_host(stack: ExitStack, prefix: Sequence[str]) -> int:
    """It lasts until its input is closed."""
    host = stack.enter_context(subprocess.Popen(
        [*prefix, "--net", "sh", "-c", "echo; read -r _"],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    assert host.stdout
    if not host.stdout.readline():
        raise RunFailed("cannot make a network namespace")
    return host.pid


def start_hosts(stack: ExitStack, offload: bool) -> tuple[int, int]:
    client = start_host(stack, ["unshare", "--map-root-user"])
    server = start_host(stack, [*enter(client), "unshare"])
    both = "eth0 mtu 9000" + ("" if offload else " gso_max_segs 1")
    for host, script in [
            (client, f"ip link add {both} type veth peer {both} netns {server}\n"
                     "ip address add 10.9.0.1/24 dev eth0"),
            (server, f"ip address add {SERVER}/24 dev eth0")]:
        programs.output_of([*enter(host), "sh", "-ec", f"{script}\nip link set eth0 up\nip link"])
    return server, client


def between_hosts(command: Sequence[str], offload: bool = True) -> float:
    """Runs a server and its client, and gives the number that the client prints last."""
    with ExitStack() as stack:
        hosts = start_hosts(stack, offload)
        serve, call = ([*enter(host), "taskset", "-c", core, *command, "-p", str(PORT)]
                       for host, core in zip(hosts, programs.cores()))
        output = programs.serve_and_call(
            serve, [*call, SERVER],
            lambda: programs.is_listening(PORT, Path(f"/proc/{hosts[0]}/net")))
    return programs.last_number(output)


def on_cable(built: str, program: str, *options: object) -> list[str]:
    return [f"{built}/../bin/softhca", "run", "--private", "--roce", "eth0", "--",
            program, "-F", "-x", "3", *map(str, options)]


def rows(built: str) -> list[Row]:
    def bandwidth(program: str, mtu: int, offload: bool = True) -> Comparison:
        command = on_cable(built, program, "-m", mtu, "-s", LARGE, "-n", 10_000, "-N",
                           "--output=bandwidth")
        stream = [f"{built}/udp", "stream", str(mtu + HEADERS), "200000"]
        return Comparison(f"roce, {program}, {mtu}" + ("" if offload else ", no offload"), "Gb/s",
                          lambda: between_hosts(command, offload) * MIB * 8 / 1e9, "batched UDP",
                          lambda: between_hosts(stream, offload) * mtu * 8 / 1e9,
                          at_least=0.7 if program == "ib_write_bw" else None, rounds=3,
                          placed=False)

    def latency(program: str, *options: str) -> Comparison:
        command = on_cable(built, program, "-s", 8, "-n", 10_000, "--output=latency", *options)
        ping_pong = [f"{built}/udp", "ping-pong", str(8 + HEADERS), "10000"]
        return Comparison(" ".join(["roce,", program, *options]), "us",
                          lambda: between_hosts(command), "UDP ping-pong",
                          lambda: between_hosts(ping_pong) / 1e3,
                          at_most=3 if options else None, rounds=3, placed=False)

    return [*(bandwidth("ib_write_bw", mtu, offload)
              for offload in (True, False) for mtu in (1024, 4096)),
            bandwidth("ib_read_bw", 4096), latency("ib_send_lat", "-e"), latency("ib_send_lat")]
