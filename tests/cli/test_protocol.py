# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The daemon's answers to a client that is of another version, or broken."""

import errno
import os
import random
import socket
import struct

from harness import Case, connect, daemon_pid

HELLO, STATUS, OPEN, CLOSE, COMMAND, METHOD, NOTIFY = range(7)
REQUESTS = 24
GET_CONTEXT, ALLOC_PD, DEALLOC_PD, POST_SEND = 0, 3, 4, 28


def command(number: int, body: bytes, out_words: int = 64) -> bytes:
    return struct.pack("IHH", number, 2 + len(body) // 4, out_words) + body


class Protocol(Case):
    def setUp(self) -> None:
        super().setUp()
        self.hold()
        self.connection = connect(self.fabric)
        self.addCleanup(self.connection.close)

    def ask(self, request: int, data: bytes = b"") -> tuple[int, bytes]:
        self.connection.send(struct.pack("i", request) + data)
        reply = self.connection.recv(1 << 16)
        return -struct.unpack_from("i", reply)[0], reply[4:]

    def greet(self) -> None:
        _, refusal = self.ask(HELLO, bytes(256))
        version = refusal.partition(b"version, ")[2].partition(b";")[0]
        self.assertEqual(self.ask(HELLO, version.ljust(256, b"\0"))[0], 0)

    def open_context(self) -> None:
        self.greet()
        with open(os.devnull, "rb") as memory:
            socket.send_fds(self.connection,
                            [struct.pack("i", OPEN) + bytes(40)],
                            [memory.fileno()])
        self.assertEqual(self.connection.recv(16), bytes(4))
        self.assertEqual(
            self.ask(COMMAND, command(GET_CONTEXT, bytes(8)))[0], 0)

    def test_another_version_is_refused(self) -> None:
        error, text = self.ask(HELLO, b"99.0".ljust(256, b"\0"))
        self.assertEqual(error, errno.EPROTO)
        self.assertIn(b"another version", text)
        self.assertEqual(self.ask(STATUS)[0], errno.EPROTO)

    def test_child_cannot_open_over_an_inherited_connection(self) -> None:
        self.greet()
        child = os.fork()
        if not child:
            os._exit(self.ask(OPEN, bytes(40))[0])
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), errno.EACCES)
        self.open_context()

    def test_commands_are_checked(self) -> None:
        self.open_context()
        for data, error in [
            (b"abc", errno.EINVAL),
            (command(GET_CONTEXT, bytes(8)), errno.EINVAL),
            (command(ALLOC_PD, bytes(4)), errno.ENOSPC),
            (command(ALLOC_PD, bytes(8), out_words=1), errno.ENOSPC),
            (command(ALLOC_PD, bytes(8))[:-4], errno.EINVAL),
            (command(DEALLOC_PD, struct.pack("I", 77)), errno.EINVAL),
            (command(POST_SEND, bytes(24)), errno.EOPNOTSUPP),
        ]:
            with self.subTest(data):
                self.assertEqual(self.ask(COMMAND, data)[0], error)

    def test_survives_nonsense(self) -> None:
        pid = daemon_pid(self.fabric)
        self.open_context()
        chance = random.Random(1)
        others = [request for request in range(-1, REQUESTS + 1)
                  if request not in (HELLO, CLOSE, NOTIFY)]
        for _ in range(5000):
            words = chance.choices([0, 1, 2, 3, 4, 0x1002, 0xffffffff],
                                   k=chance.randrange(32))
            data = struct.pack(f"{len(words)}I", *words)
            self.ask(COMMAND, command(chance.randrange(42), data))
            self.ask(chance.choice(others), data)
        self.assertIn("PORT_ACTIVE", self.inside("ibv_devinfo"))
        self.assertEqual(daemon_pid(self.fabric), pid)

    def test_client_that_never_reads_blocks_nobody(self) -> None:
        with self.assertRaises(ConnectionError):
            while True:
                self.connection.send(struct.pack("i", HELLO))
        self.assertIn("PORT_ACTIVE", self.inside("ibv_devinfo"))
