# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Debian's rdma_cm programs.

Each runs in an empty network namespace of its own, where not even loopback is
up. So whatever one receives from another has crossed the device.
"""

import harness
import isolation
from conversation import Local, await_listener, converse, pace

HOST = "127.0.0.1"
GID = f"{harness.DEVICE}/ports/1/gids/0"
# The bytes that ucmatose, udaddy and mckey send on a connection.
BATCH = 10 * 100


class Unprivileged(isolation.Case):
    def run_pair(self, server_line: str, client_line: str,
                 least_bytes: int) -> tuple[str, str]:
        """Gives what the server and the client printed."""
        with self.sending(least_bytes):
            return converse(Local(self, self.launch(server_line)),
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
        pace(self)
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

    def test_status_lists_the_ids(self) -> None:
        server = self.launch("rping -s -p 7471")
        await_listener(Local(self, server))
        self.assertIn(f"rdma_cm ids\n  pid {server.pid} (rping) on default: "
                      "tcp, listening, 0.0.0.0:7471\n", self.call("status").stdout)

        client = self.launch(f"rping -c -p 7471 -a {HOST}")
        harness.wait_for(lambda: [id["state"] for id in self.status()["rdma_cm_ids"]] ==
                         ["listening", "established", "established"], "the connection")
        status = self.status()
        listener, passive, active = status["rdma_cm_ids"]
        qpns = {context["pid"]: context["queue_pairs"][0]["qpn"] for context in status["contexts"]}
        self.assertEqual((listener["adapter"], listener["destination"]), (None, None))
        self.assertEqual(passive["source"], {"address": HOST, "port": 7471})
        self.assertEqual(passive["destination"], active["source"])
        self.assertIn(
            f"  pid {client.pid} (rping) on default/softhca0: tcp, established, "
            f"{HOST}:{active['source']['port']} (QP {qpns[client.pid]:#x}) "
            f"to {HOST}:7471 (QP {qpns[server.pid]:#x})\n", self.call("status").stdout)

        for process in client, server:
            process.kill()
        harness.wait_for(lambda: not self.status()["rdma_cm_ids"], "the ids to go")

    def test_a_server_that_dies_is_reported(self) -> None:
        with self.assertRaisesRegex(AssertionError, "(?s)with status 255.*rdma_bind_addr"):
            self.run_pair("rping -s -a 203.0.113.1", f"rping -c -a {HOST}", 0)
