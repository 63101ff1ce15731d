# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs the programs that are measured, one process on each of two cores."""

import os
import socket
import subprocess
import time
from pathlib import Path
from typing import Callable, Sequence

Measure = Callable[[], float]

TIME_LIMIT = 300
MIB = 1 << 20


class RunFailed(Exception):
    pass


def cores() -> tuple[str, str]:
    allowed = sorted(os.sched_getaffinity(0))
    return str(allowed[0]), str(allowed[-1])


def size_name(size: int) -> str:
    for unit, name in (MIB, "MiB"), (1 << 10, "KiB"):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size:,} B"


def output_of(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIME_LIMIT)
    if done.returncode or not done.stdout.strip():
        raise RunFailed(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def set_up(script: Path) -> list[str]:
    """Gives the words that it prints. What it leaves half done would spoil a second attempt."""
    try:
        return output_of([str(script)]).split()
    except RunFailed as failure:
        raise SystemExit(f"bench: {failure}") from None


def figure(*command: str) -> Measure:
    """For a command that prints one number."""
    return lambda: float(output_of(command))


def cache_line(built: str) -> Measure:
    """Nanoseconds for a cache line to go one way between the cores."""
    return figure(f"{built}/limits", "line", *cores())


def memcpy_gigabytes_per_second(built: str, size: int) -> float:
    return figure("taskset", "-c", cores()[1], f"{built}/limits", "memcpy", str(size))() / 1e9


def with_variables(measure: Measure, **variables: str) -> Measure:
    def measure_with() -> float:
        saved = dict(os.environ)
        os.environ.update(variables)
        try:
            return measure()
        finally:
            os.environ.clear()
            os.environ.update(saved)

    return measure_with


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int, network: Path = Path("/proc/net")) -> bool:
    tables = (network / name for name in ("tcp", "tcp6"))
    rows = (row.split() for table in tables if table.exists()
            for row in table.read_text().splitlines())
    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)


def serve_and_call(serve: Sequence[str], call: Sequence[str], is_ready: Callable[[], bool]) -> str:
    """Gives the client's output."""
    with subprocess.Popen(serve, text=True, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE) as server:
        try:
            deadline = time.monotonic() + TIME_LIMIT
            while not is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    server.kill()
                    raise RunFailed(f"{' '.join(serve)} did not listen:\n{server.communicate()[1]}")
                time.sleep(0.002)
            output = output_of(call)
            server.wait(TIME_LIMIT)
        finally:
            server.kill()
    return output


def client_output(command: Sequence[str], on_cores: tuple[str, str] | None = None) -> str:
    """Runs a command as a server and as its client."""
    port = free_port()
    serve, call = (["taskset", "-c", core, *command, "-p", str(port)]
                   for core in on_cores or cores())
    return serve_and_call(serve, [*call, "127.0.0.1"], lambda: is_listening(port))


def last_number(output: str) -> float:
    value = float(output.split()[-1])
    # perftest reports 0 or infinity when a busy machine spoils its clock's calibration.
    if not 0 < value < float("inf"):
        raise RunFailed(f"a program reported {value}")
    return value


def last_line(command: Sequence[str]) -> str:
    return client_output(command).strip().splitlines()[-1]


def perftest(program: str, size: int, count: int, output: str, options: Sequence[str]) -> float:
    return last_number(client_output([program, "-F", "-s", str(size), "-n", str(count),
                                      f"--output={output}", *options]))


def latency_ns(program: str, count: int, *options: str) -> float:
    return perftest(program, 8, count, "latency", options) * 1e3


def gigabytes_per_second(program: str, size: int, count: int, *options: str) -> float:
    return perftest(program, size, count, "bandwidth", ("-N", *options)) * MIB / 1e9


def million_messages_per_second(program: str, count: int, *options: str) -> float:
    return perftest(program, 8, count, "message_rate", ("-N", *options))


def ucx(test: str, count: int) -> list[float]:
    """The last row of ucx_perftest's table, on shared memory."""
    row = last_line(["ucx_perftest", "-x", "posix", "-d", "memory", "-t", test, "-s", "8",
                     "-n", str(count), "-f", "-v"])
    return [float(field) for field in row.split(",")]


def ucx_latency_ns(test: str, count: int) -> float:
    return ucx(test, count)[3] * 1e3


def ucp_ns(test: str, transports: str, size: int, count: int) -> float:
    """The mean time for each of a test's messages."""
    command = ["env", f"UCX_TLS={transports}", "ucx_perftest", "-t", test, "-s", str(size),
               "-n", str(count), "-w", str(count // 10), "-f", "-v"]
    return float(last_line(command).split(",")[3]) * 1e3


def ucx_million_messages_per_second(test: str, count: int) -> float:
    return ucx(test, count)[-1] / 1e6
