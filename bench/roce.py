# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""RoCE v2 between two network namespaces, beside plain UDP on the same cable."""

import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Callable, Sequence

import programs
from compare import Comparison, Row
from programs import MIB, RunFailed

CLIENT = "10.9.0.1"
SERVER = "10.9.0.2"
PORT = 18515
LARGE = 64 << 10
# The BTH and the ICRC.
HEADERS = 16

# Makes two hosts that each have an eth0, and gives the server's and the client's.
Network = Callable[[ExitStack], tuple[int, int]]


def enter(host: int) -> list[str]:
    own_user = Path(f"/proc/{host}/ns/user").samefile("/proc/self/ns/user")
    return ["nsenter", f"--target={host}", "--net",
            *([] if own_user else ["--user", "--preserve-credentials"])]


def start_host(stack: ExitStack, prefix: Sequence[str]) -> int:
    """It lasts until its input is closed."""
    host = stack.enter_context(subprocess.Popen(
        [*prefix, "--net", "sh", "-c", "echo; read -r _"],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    assert host.stdout
    if not host.stdout.readline():
        raise RunFailed("cannot make a network namespace")
    return host.pid


def run_on(host: int, script: str) -> None:
    programs.output_of([*enter(host), "sh", "-ec", f"{script}\nip link"])


def veth(offload: bool = True) -> Network:
    def start(stack: ExitStack) -> tuple[int, int]:
        client = start_host(stack, ["unshare", "--map-root-user"])
        server = start_host(stack, [*enter(client), "unshare"])
        both = "eth0 mtu 9000" + ("" if offload else " gso_max_segs 1")
        run_on(client, f"ip link add {both} type veth peer {both} netns {server}")
        return server, client

    return start


def between_hosts(command: Sequence[str], network: Network = veth()) -> float:
    """Runs a server and its client, and gives the number that the client prints last."""
    with ExitStack() as stack:
        hosts = network(stack)
        for host, address in zip(hosts, (SERVER, CLIENT)):
            run_on(host, f"ip address add {address}/24 dev eth0\nip link set eth0 up")
        serve, call = ([*enter(host), "taskset", "-c", core, *command, "-p", str(PORT)]
                       for host, core in zip(hosts, programs.cores()))
        output = programs.serve_and_call(
            serve, [*call, SERVER],
            lambda: programs.is_listening(PORT, Path(f"/proc/{hosts[0]}/net")))
    return programs.last_number(output)


def on_cable(built: str, program: object, *options: object) -> list[str]:
    return [f"{built}/../bin/softhca", "run", "--private", "--roce", "eth0", "--",
            str(program), "-F", "-x", "3", *map(str, options)]


def rows(built: str) -> list[Row]:
    def bandwidth(program: str, mtu: int, offload: bool = True) -> Comparison:
        command = on_cable(built, program, "-m", mtu, "-s", LARGE, "-n", 10_000, "-N",
                           "--output=bandwidth")
        stream = [f"{built}/udp", "stream", str(mtu + HEADERS), "200000"]
        return Comparison(f"roce, {program}, {mtu}" + ("" if offload else ", no offload"), "Gb/s",
                          lambda: between_hosts(command, veth(offload)) * MIB * 8 / 1e9,
                          "batched UDP",
                          lambda: between_hosts(stream, veth(offload)) * mtu * 8 / 1e9,
                          at_least=0.7 if program == "ib_write_bw" else None, rounds=3,
                          placed=False)

    def latency(program: str, *options: str) -> Comparison:
        command = on_cable(built, program, "-s", 8, "-n", 10_000, "--output=latency", *options)
        ping_pong = [f"{built}/udp", "ping-pong", str(8 + HEADERS), "10000"]
        return Comparison(" ".join(["roce,", program, *options]), "us",
                          lambda: between_hosts(command), "UDP ping-pong",
                          lambda: between_hosts(ping_pong) / 1e3,
                          at_most=2.5 if options else None, rounds=3, placed=False)

    return [*(bandwidth("ib_write_bw", mtu, offload)
              for offload in (True, False) for mtu in (1024, 4096)),
            bandwidth("ib_read_bw", 4096), latency("ib_send_lat", "-e"), latency("ib_send_lat")]
