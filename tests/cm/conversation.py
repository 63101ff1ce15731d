# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A server and a client that meet through rdma_cm or TCP. The client starts once, when it may."""

import os
import re
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Optional, Protocol

import harness
from harness import TREE, Process, wait_for

PACE = "pace.so"
TCP_LISTEN = "0A"
# At its end, rping frees its channel under its event thread, which may be about to use it.
LOST_ITS_CHANNEL = re.compile("^rdma_get_cm_event: (Bad file descriptor|Invalid argument)$", re.M)


class Program(Protocol):
    def listens(self) -> bool: ...
    def pauses(self) -> bool: ...
    def resume(self) -> None: ...
    def result(self) -> tuple[int, str]: ...
    def has_ended(self) -> bool: ...
    def kill(self) -> None: ...


def listeners(status: Any) -> list[Any]:
    return [id for id in status["rdma_cm_ids"] if id["state"] == "listening"]


def listens_on_tcp(pid: int) -> bool:
    # It may be ending, or closing a descriptor.
    with suppress(OSError):
        files = {os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()}
        rows = (line.split() for table in Path(f"/proc/{pid}/net").glob("tcp*")
                for line in table.read_text().splitlines())
        return any(row[3] == TCP_LISTEN and f"socket:[{row[9]}]" in files for row in rows)
    return False


def pace(case: harness.Case) -> None:
    """Makes the clients of the rest of the test pause, as "perftest -R" needs: see pace.c."""
    library = shutil.copy(TREE / "tests/cm" / PACE, case.scratch)
    os.chmod(library, 0o755)
    case.env["LD_PRELOAD"] = f"{case.env.get('LD_PRELOAD', '')} {library}".strip()


class Local:
    """"status" asks its fabric. One with other process ids than the daemon's needs its "node"."""

    def __init__(self, case: harness.Case, process: Process,
                 status: Optional[Callable[[], Any]] = None, node: Optional[str] = None) -> None:
        self.case, self.process, self.node = case, process, node
        self.status = status or case.status

    def listens(self) -> bool:
        return listens_on_tcp(self.process.pid) or any(
            id["node"] == self.node if self.node else id["pid"] == self.process.pid
            for id in listeners(self.status()))

    def pauses(self) -> bool:
        if PACE not in self.case.env.get("LD_PRELOAD", ""):
            return False
        wait_for(lambda: self.has_ended() or
                 harness.process_status(self.process.pid)["State"].startswith("T"),
                 "the client to pause or end")
        return not self.has_ended()

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def result(self) -> tuple[int, str]:
        done = self.case.finish(self.process, None)
        return done.returncode, done.stdout + done.stderr

    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def kill(self) -> None:
        self.process.kill()


def has_succeeded(status: int, output: str) -> bool:
    return not status or ("DISCONNECT EVENT" in output and bool(LOST_ITS_CHANNEL.search(output)))


def await_listener(server: Program) -> None:
    wait_for(lambda: server.listens() or server.has_ended(), "the server to listen")
    if server.has_ended():
        raise AssertionError("the server ended early, with status {}:\n{}".format(*server.result()))


def call_once(server: Program, call: Callable[[], Program]) -> tuple[int, str]:
    """Gives the client's status and output."""
    await_listener(server)
    client = call()
    if client.pauses():
        await_listener(server)
        client.resume()
    return client.result()


def converse(server: Program, call: Callable[[], Program]) -> tuple[str, str]:
    """Both must succeed. Gives what the server and the client printed."""
    status, output = call_once(server, call)
    if not has_succeeded(status, output):
        server.kill()
    server_status, server_output = server.result()
    assert has_succeeded(status, output) and has_succeeded(server_status, server_output), \
        f"client, with status {status}:\n{output}\n" \
        f"server, with status {server_status}:\n{server_output}"
    return server_output, output
