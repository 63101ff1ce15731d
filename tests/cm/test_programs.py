# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Debian's rdma_cm programs.

Each runs in an empty network namespace of its own, where not even loopback is
up. So whatever one receives from another has crossed the device.
"""

import harness
import isolation
from conversation import Local, converse

HOST = "127.0.0.1"
GID = f"{harness.DEVICE}/ports/1/gids/0"
# The bytes that ucmatose, udaddy and mckey send on a connection.
BATCH = 10 * 100


class Unprivileged(isolation.Case):
    def run_pair(self, server_line: str, client_line: str,
                 least_bytes: int) -> tuple[str, str]:
        """Gives what the server and the client printed."""
        with self.sending(least_bytes):
            return converse(lambda: Local(self, self.launch(server_line)),
                            lambda: Local(self, self.launch(client_line)))

    def assert_all_say(self, outputs: tuple[str, str], text: str) -> None:
        for output in outputs:
            self.assertIn(text, output)

    def test_rping(self) -> None:
        for host in (HOST, "::1"):
            with self.subTest(host):
                options = f"-a {host} -C 20 -S 100 -V -v"
                self.assert_all_say(
                    self.run_pair(f"rping -s {options}",
                                  f"rping -c {options}", 2 * 20 * 100),
                    "ping data: rdma-ping-19: TUVWXYZ")

    def test_ucmatose(self) -> None:
        gid = self.inside("cat", GID).strip()
        for options, host in [("-c 8", HOST), ("-m", "::1"),
                              ("-f gid -P ib", gid)]:
            with self.subTest(options):
                self.assert_all_say(
                    self.run_pair(f"ucmatose {options} -b {host}",
                                  f"ucmatose {options} -s {host}", 2 * BATCH),
                    "data transfers complete")

    def test_udaddy(self) -> None:
        self.assert_all_say(
            self.run_pair("udaddy", f"udaddy -s {HOST}", 2 * BATCH),
            "data transfers complete")

    def test_mckey(self) -> None:
        receivers = [self.launch("stdbuf -oL mckey -m 239.1.2.3")
                     for _ in range(2)]
        for receiver in receivers:
            assert receiver.stdout
            self.assertTrue(any("joined dgid: ff12:4001:ffff::f01:203" in line
                                for line in receiver.stdout))
        with self.sending(BATCH):
            for process in (self.launch("mckey -m 239.1.2.3 -s"), *receivers):
                self.assertIn("data transfers complete",
                              self.finish(process).stdout)

    def test_rstream(self) -> None:
        for mode in ("nonblocking", "blocking"):
            with self.subTest(mode):
                line = f"rstream -T verify -T {mode} -S 65536 -C 4 -I 4"
                self.assert_all_say(
                    self.run_pair(line, f"{line} -s {HOST}", 2 << 20),
                    "custom    64k     4       4       2m")

    def test_rdma_client(self) -> None:
        self.assert_all_say(
            self.run_pair("rdma_server", f"rdma_client -s {HOST}", 2 * 16),
            "end 0")

    def test_perftest(self) -> None:
        for program, size in [("ib_write_bw", 65536), ("ib_read_bw", 65536),
                              ("ib_send_lat", 2), ("ib_send_lat -c UD", 2),
                              ("ib_atomic_lat", 8)]:
            with self.subTest(program):
                line = f"{program} -R -n 50"
                _, output = self.run_pair(line, f"{line} {HOST}", 50 * size)
                self.assertRegex(output, r"rdma_cm QPs\s*: ON")
                self.assertRegex(output, rf"\n {size} +50 ")


class Root(Unprivileged):
    locked_down = False
