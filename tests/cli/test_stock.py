# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Debian's own RDMA programs, with no flag that hardware would not need."""

import socket
from pathlib import Path

import harness
from harness import Process, wait_for

TCP_LISTEN = "0A"
ITERATIONS = 200


def reserve_port() -> socket.socket:
    """Nobody else is given the port, but a server can still bind to it."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation


def is_listening(port: int) -> bool:
    rows = [line.split() for table in Path("/proc/net").glob("tcp*")
            for line in table.read_text().splitlines()]
    return any(row[1].endswith(f":{port:04X}") and row[3] == TCP_LISTEN
               for row in rows)


class Pairs(harness.Case):
    def start_pair(self, *command: str) -> tuple[Process, Process]:
        with reserve_port() as reservation:
            port = reservation.getsockname()[1]
            line = [str(self.softhca), "run", "--", *command, "-p", str(port)]
            server = self.start(line)
            wait_for(lambda: is_listening(port) or server.poll() is not None,
                     f"{command[0]} to listen")
            if server.poll() is not None:
                self.fail(self.finish(server, None))
            return server, self.start([*line, "127.0.0.1"])

    def run_pair(self, *command: str) -> tuple[str, str]:
        """Gives what the server and the client printed."""
        server, client = self.start_pair(*command)
        client_output = self.finish(client).stdout
        return self.finish(server).stdout, client_output


class Unprivileged(Pairs):
    sizes = ["-a"]

    def setUp(self) -> None:
        super().setUp()
        self.choose_user()

    def choose_user(self) -> None:
        self.drop_privileges()
        self.assertNotEqual(self.inside("id", "-u"), "0\n")

    def test_listing(self) -> None:
        self.assertIn("softhca0", self.inside("ibv_devices"))
        self.assertIn("PORT_ACTIVE", self.inside("ibv_devinfo", "-v"))

    def test_pingpong(self) -> None:
        for kind in ("rc", "uc", "ud", "srq"):
            for flags in (["-c"], ["-c", "-e"]):
                with self.subTest(kind=kind, flags=flags):
                    outputs = self.run_pair(f"ibv_{kind}_pingpong", *flags,
                                            "-n", str(ITERATIONS))
                    for output in outputs:
                        self.assertIn(f"{ITERATIONS} iters in", output)
                        self.assertNotIn("invalid data", output)

    def test_perftest(self) -> None:
        for verb in ("send", "write", "read", "atomic"):
            for measure in ("lat", "bw"):
                flags = [] if verb == "atomic" else self.sizes
                largest = 8 if verb == "atomic" else 1 << 23
                with self.subTest(verb=verb, measure=measure):
                    _, output = self.run_pair(f"ib_{verb}_{measure}", *flags,
                                              "-n", "8")
                    self.assertRegex(output, rf"\n {largest} +8 ")


class Root(Unprivileged):
    # perftest spins for a while at each size, to time the processor.
    sizes = ["-s", str(1 << 23)]

    def choose_user(self) -> None:
        self.prefix = harness.as_root()
        self.assertEqual(self.inside("id", "-u"), "0\n")


class Status(Pairs):
    def check(self, mode: str, copy_reason: object) -> None:
        self.env["SOFTHCA_MEMORY"] = mode
        pair = self.start_pair("ibv_rc_pingpong", "-e", "-s", "65536", "-n",
                               "2000000000")

        def both_have_sent() -> bool:
            contexts = self.status()["contexts"]
            return [c["direct"]["bytes"] > 0 for c in contexts] == [True] * 2

        wait_for(both_have_sent, "traffic on the direct path")
        contexts = self.status()["contexts"]
        self.assertEqual([context["pid"] for context in contexts],
                         [process.pid for process in pair])
        copied = 65536 if copy_reason else 0
        for context in contexts:
            self.assertEqual(context["qps"], 1)
            self.assertEqual([(r["mapped_bytes"], r["copied_bytes"], r["copy_reason"])
                              for r in context["regions"]],
                             [(65536 - copied, copied, copy_reason)])
        self.assertIn(f"pid {pair[0].pid} (ibv_rc_pingpong) ", self.call("status").stdout)

        self.hold()
        for process in pair:
            process.kill()
        wait_for(lambda: not self.status()["contexts"], "contexts to go")

    def test_mapped(self) -> None:
        self.check("map", None)

    def test_copied(self) -> None:
        self.check("copy", "requested")

    def test_a_full_queue_returns_to_the_direct_path(self) -> None:
        """The server stays in RTR, so the driver gets the first request."""
        self.hold()
        self.run_pair("ib_write_bw", "-s", "8", "-n", "2000000")
        wait_for(lambda: not self.status()["contexts"], "contexts to go")
        closed = self.status()["closed"]
        self.assertGreater(closed["driver"]["messages"], 0)
        self.assertGreater(closed["direct"]["messages"], closed["driver"]["messages"])
