# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A server and a client that meet through rdma_cm, where nothing shows who listens."""

import re
from typing import Callable, Protocol

import harness
from harness import Process, wait_for

TOO_EARLY = re.compile("REJECTED|UNREACHABLE|ADDR_ERROR|refused|Couldn't connect|"
                       "CM event bl blka 8")
# perftest connects twice, and says that it is ready for the second time before it listens.
MIDWAY = re.compile("Connection type|RDMA CM event error")
# At its end, rping frees its channel under its event thread, which may be about to use it.
LOST_ITS_CHANNEL = re.compile("^rdma_get_cm_event: (Bad file descriptor|Invalid argument)$", re.M)


class Program(Protocol):
    def result(self) -> tuple[int, str]: ...
    def has_ended(self) -> bool: ...
    def kill(self) -> None: ...


class Local:
    def __init__(self, case: harness.Case, process: Process) -> None:
        self.case, self.process = case, process

    def result(self) -> tuple[int, str]:
        done = self.case.finish(self.process, None)
        return done.returncode, done.stdout + done.stderr

    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def kill(self) -> None:
        self.process.kill()


def has_succeeded(status: int, output: str) -> bool:
    return not status or ("DISCONNECT EVENT" in output and bool(LOST_ITS_CHANNEL.search(output)))


def converse(serve: Callable[[], Program], call: Callable[[], Program]) -> tuple[str, str]:
    """Both must succeed. Gives what the server and the client printed."""
    server, status, output = serve(), 0, ""

    def got_through() -> bool:
        nonlocal server, status, output
        status, output = call().result()
        if not TOO_EARLY.search(output):
            return True
        # A server that starts to listen amid a client's several requests fails with that client.
        if MIDWAY.search(output) or server.has_ended():
            server.kill()
            server.result()
            server = serve()
        return False

    wait_for(got_through, "the server to listen")
    if not has_succeeded(status, output):
        server.kill()
    server_status, server_output = server.result()
    assert has_succeeded(status, output) and has_succeeded(server_status, server_output), \
        f"client:\n{output}\nserver:\n{server_output}"
    return server_output, output
