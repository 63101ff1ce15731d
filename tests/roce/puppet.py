# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Talks to puppet.c."""

import os
import select

from harness import TIMEOUT, TREE, Process

PROGRAM = TREE / "tests/roce/test-roce-puppet"


class Puppet:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.unread = b""
        self.expect("ready")

    def do(self, line: str) -> None:
        assert self.process.stdin
        print(line, file=self.process.stdin, flush=True)

    def hear(self) -> str:
        assert self.process.stdout
        while b"\n" not in self.unread:
            ready, _, _ = select.select([self.process.stdout], [], [], TIMEOUT)
            assert ready, "the puppet says nothing"
            more = os.read(self.process.stdout.fileno(), 4096)
            assert more, f"the puppet has ended: {self.process.communicate()[1]}"
            self.unread += more
        line, _, self.unread = self.unread.partition(b"\n")
        return line.decode().rstrip()

    def expect(self, line: str) -> None:
        heard = self.hear()
        assert heard == line, f"expected {line!r}, and heard {heard!r}"

    def skip_to(self, line: str) -> None:
        while self.hear() != line:
            pass

    def listen(self, words: str) -> None:
        self.do(f"listen {words}")
        self.expect("listening")
