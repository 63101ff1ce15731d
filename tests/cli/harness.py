# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs the built command on fabrics inside a scratch directory."""

import json
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any, Callable, Optional, Sequence, Union

Argument = Union[str, Path]
Result = subprocess.CompletedProcess[str]
Process = subprocess.Popen[str]

TREE = Path(os.environ["SOFTHCA_TREE"])
TIMEOUT = 120
STATE = ".softhca-daemon"
DEVICE = "/sys/class/infiniband/softhca0"
NOBODY = 65534

# What a whole run of the tests may be given.
INHERITED = ["SOFTHCA_CHAOS", "ASAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"]

# Looks at the device, says so, and waits for the end of its input.
HOLD = f"test -d {DEVICE} && echo ready && read -r _; exit 0"


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.005)


def process_status(pid: int) -> dict[str, str]:
    """Gives the fields of /proc/PID/status, or none if it has gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    fields = (line.partition(":") for line in lines)
    return {name: value.strip() for name, _, value in fields}


def has_ended(pid: int) -> bool:
    return process_status(pid).get("State", "Z").startswith("Z")


def connect(fabric: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.settimeout(TIMEOUT)
    directory = os.open(fabric / STATE, os.O_PATH)
    try:
        connection.connect(f"/proc/self/fd/{directory}/socket")
    finally:
        os.close(directory)
    return connection


def daemon_pid(fabric: Path) -> int:
    with connect(fabric) as connection:
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int(struct.unpack("3i", peer)[0])


def python(source: str) -> list[Argument]:
    return [sys.executable, "-c", source]


def as_root() -> list[Argument]:
    return [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]


def as_unprivileged() -> list[Argument]:
    if os.geteuid() != 0:
        return []
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}",
            "--clear-groups"]


def raise_unless_gone(function: object, path: str, failure: Any) -> None:
    """A daemon that leaves removes its fabric's directory just after its state."""
    if not isinstance(failure[1], FileNotFoundError):
        raise failure[1]


class Case(unittest.TestCase):
    """Each test has a fabric of its own, and must leave no daemon behind."""

    def setUp(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="softhca-test-")).resolve()
        self.addCleanup(shutil.rmtree, self.scratch, onerror=raise_unless_gone)
        self.addCleanup(self.wait_until_idle)
        self.softhca = TREE / "bin/softhca"
        self.fabric = self.scratch / "fabric"
        self.prefix: list[Argument] = []
        self.env = {
            "PATH": os.environ["PATH"] + ":/usr/sbin",
            "TMPDIR": str(self.scratch),
            "SOFTHCA_FABRIC": str(self.fabric),
        }
        self.env.update({name: os.environ[name] for name in INHERITED
                         if name in os.environ})
        if "SANITIZER_RUNTIME" in os.environ:
            self.env["LD_PRELOAD"] = os.environ["SANITIZER_RUNTIME"]

    def wait_until_idle(self) -> None:
        def is_idle() -> bool:
            return not any(STATE in directories
                           for _, directories, _ in os.walk(self.scratch))

        wait_for(is_idle, "daemons to leave")

    def move_tree(self, name: str) -> None:
        """Goes on with a copy of the product, which anyone can read."""
        tree = self.scratch / name
        shutil.copytree(TREE / "lib/softhca", tree / "lib/softhca")
        (tree / "bin").mkdir()
        self.softhca = Path(shutil.copy(TREE / "bin/softhca", tree / "bin"))
        for path in [tree, *tree.rglob("*")]:
            path.chmod(0o755)

    def drop_privileges(self) -> None:
        self.move_tree("tree")
        self.prefix = as_unprivileged()
        if self.prefix:
            os.chown(self.scratch, NOBODY, NOBODY)

    def start(self, command: Sequence[Argument], **env: str) -> Process:
        process = subprocess.Popen(
            [*self.prefix, *command], env={**self.env, **env},
            cwd=self.scratch, text=True, errors="backslashreplace",
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, start_new_session=True)
        self.addCleanup(self.end, process)
        return process

    @staticmethod
    def end(process: Process) -> None:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)

    def finish(self, process: Process, status: Optional[int] = 0,
               stdin: str = "") -> Result:
        out, err = process.communicate(stdin, TIMEOUT)
        if status is not None:
            self.assertEqual(process.returncode, status,
                             f"{process.args!r}\n{out}{err}")
        return subprocess.CompletedProcess(process.args, process.returncode,
                                           out, err)

    def call(self, *arguments: Argument, status: Optional[int] = 0,
             env: Optional[dict[str, str]] = None) -> Result:
        """Runs softhca to its end."""
        process = self.start([self.softhca, *arguments], **(env or {}))
        return self.finish(process, status)

    def inside(self, *command: Argument) -> str:
        """Gives the output of a command that has the device."""
        result = self.call("run", "--", *command)
        self.assertEqual(result.stderr, "")
        return result.stdout

    def read_line(self, process: Process) -> str:
        assert process.stdout
        ready, _, _ = select.select([process.stdout], [], [], TIMEOUT)
        self.assertTrue(ready, f"{process.args!r} says nothing")
        return process.stdout.readline().rstrip("\n")

    def hold(self, *options: Argument) -> Process:
        """Starts a process that keeps a daemon alive until it is finished."""
        process = self.start([self.softhca, "run", *options, "sh", "-c", HOLD])
        self.assertEqual(self.read_line(process), "ready")
        return process

    def status(self, *options: Argument) -> Any:
        return json.loads(self.call("status", "--json", *options).stdout)
