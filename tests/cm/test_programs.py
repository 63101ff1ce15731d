# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Debian's rdma_cm programs.

Each runs in an empty network namespace of its own, where not even loopback is
up. So whatever one receives from another has crossed the device.
"""

import re

import harness
from harness import Process, wait_for

HOST = "127.0.0.1"
GID = f"{harness.DEVICE}/ports/1/gids/0"
# How the clients say that their server is not listening yet.
TOO_EARLY = re.compile("REJECTED|UNREACHABLE|refused|CM event bl blka 8")


class Unprivileged(harness.Case):
    def setUp(self) -> None:
        super().setUp()
        self.choose_user()
        self.hold()

    def choose_user(self) -> None:
        self.drop_privileges()
        if self.prefix:
            self.prefix = ["unshare", "--net", *self.prefix, "--no-new-privs",
                           "--inh-caps=-all", "--bounding-set=-all"]
        else:
            self.prefix = ["unshare", "--map-current-user", "--net"]
        status = self.inside("cat", "/proc/self/status")
        self.assertRegex(status, r"\nUid:\t[1-9]")
        self.assertRegex(status, r"\nCapPrm:\t0+\n")

    def launch(self, line: str) -> Process:
        return self.start([self.softhca, "run", "--", *line.split()])

    def run_pair(self, server_line: str, client_line: str) -> tuple[str, str]:
        """Gives what the server and the client printed."""
        server = self.launch(server_line)
        results = []

        def client_got_through() -> bool:
            results.append(self.finish(self.launch(client_line), None))
            printed = results[-1].stdout + results[-1].stderr
            return not TOO_EARLY.search(printed) or server.poll() is not None

        wait_for(client_got_through, f"{server_line} to listen")
        self.assertEqual(results[-1].returncode, 0, results[-1])
        return self.finish(server).stdout, results[-1].stdout

    def assert_all_say(self, outputs: tuple[str, str], text: str) -> None:
        for output in outputs:
            self.assertIn(text, output)

    def test_rping(self) -> None:
        for host in (HOST, "::1"):
            with self.subTest(host):
                options = f"-a {host} -C 20 -S 100 -V -v"
                self.assert_all_say(
                    self.run_pair(f"rping -s {options}",
                                  f"rping -c {options}"),
                    "ping data: rdma-ping-19: TUVWXYZ")

    def test_rping_is_counted(self) -> None:
        server = self.launch(f"rping -s -a {HOST} -S 4096 -V")
        clients: list[Process] = []

        def both_have_sent() -> bool:
            if not clients or clients[-1].poll() is not None:
                clients.append(self.launch(f"rping -c -a {HOST} -S 4096 -V"))
            sent = {c["pid"]: c["direct"]["bytes"] + c["driver"]["bytes"]
                    for c in self.status()["contexts"]}
            return (sent.get(server.pid, 0) > 100 * 4096
                    and sent.get(clients[-1].pid, 0) > 0)

        wait_for(both_have_sent, "the device to count rping's traffic")

    def test_ucmatose(self) -> None:
        gid = self.inside("cat", GID).strip()
        for options, host in [("-c 8", HOST), ("-m", "::1"),
                              ("-f gid -P ib", gid)]:
            with self.subTest(options):
                self.assert_all_say(
                    self.run_pair(f"ucmatose {options} -b {host}",
                                  f"ucmatose {options} -s {host}"),
                    "data transfers complete")

    def test_udaddy(self) -> None:
        self.assert_all_say(self.run_pair("udaddy", f"udaddy -s {HOST}"),
                            "data transfers complete")

    def test_mckey(self) -> None:
        receivers = [self.launch("stdbuf -oL mckey -m 239.1.2.3")
                     for _ in range(2)]
        for receiver in receivers:
            assert receiver.stdout
            self.assertTrue(any("joined dgid: ff12:4001:ffff::f01:203" in line
                                for line in receiver.stdout))
        for process in (self.launch("mckey -m 239.1.2.3 -s"), *receivers):
            self.assertIn("data transfers complete",
                          self.finish(process).stdout)

    def test_rstream(self) -> None:
        for mode in ("nonblocking", "blocking"):
            with self.subTest(mode):
                line = f"rstream -T verify -T {mode} -S 65536 -C 4 -I 4"
                self.assert_all_say(self.run_pair(line, f"{line} -s {HOST}"),
                                    "custom    64k     4       4       2m")

    def test_rdma_client(self) -> None:
        self.assert_all_say(
            self.run_pair("rdma_server", f"rdma_client -s {HOST}"), "end 0")

    def test_perftest(self) -> None:
        for program in ("ib_write_bw", "ib_read_bw", "ib_send_lat",
                        "ib_send_lat -c UD", "ib_atomic_lat"):
            with self.subTest(program):
                line = f"{program} -R -n 50"
                _, output = self.run_pair(line, f"{line} {HOST}")
                self.assertRegex(output, r"rdma_cm QPs\s*: ON")
                self.assertRegex(output, r"\n \d+ +50 ")


class Root(Unprivileged):
    def choose_user(self) -> None:
        self.prefix = [*harness.as_root(), "unshare", "--net"]
        self.assertEqual(self.inside("id", "-u"), "0\n")
