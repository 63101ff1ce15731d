# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Debian's programs on a RoCE adapter called mlx5_0.

This runs as root of a network namespace of its own, which has only lo.
"""

import subprocess

import harness
from conversation import Local, converse, pace
from harness import Process, wait_for

HOST = "127.0.0.1"


def setUpModule() -> None:
    assert not subprocess.check_output(["ip", "link", "show", "up"]), "not a new namespace"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


class Programs(harness.Case):
    def setUp(self) -> None:
        super().setUp()
        self.env.update(SOFTHCA_DEVICE_NAME="mlx5_0",
                        SOFTHCA_LINK_LAYER="ethernet")
        holder = self.start([
            self.softhca, "run", "sh", "-c",
            "ls /sys/class/infiniband/mlx5_0/device/net/ && read -r _"])
        self.assertEqual(self.read_line(holder), "lo")

    def launch(self, line: str) -> Process:
        return self.start([self.softhca, "run", "--", *line.split()])

    def sent(self) -> int:
        """Gives the bytes on the direct path, of which chaos has none."""
        wait_for(lambda: not self.status()["contexts"], "contexts to close")
        path = "driver" if "SOFTHCA_CHAOS" in self.env else "direct"
        return int(self.status()["closed"][path]["bytes"])

    def converse(self, line: str, client_options: str = HOST,
                 server_options: str = "") -> str:
        """Gives the client's output. Data must have crossed the device."""
        before = self.sent()
        _, output = converse(Local(self, self.launch(f"{line} {server_options}")),
                             lambda: Local(self, self.launch(f"{line} {client_options}")))
        self.assertGreater(self.sent(), before)
        return output

    def test_pingpongs(self) -> None:
        for kind in ("rc", "uc", "ud", "srq"):
            with self.subTest(kind):
                output = self.converse(
                    f"ibv_{kind}_pingpong -d mlx5_0 -g 3 -c -e -n 50")
                self.assertIn("50 iters in", output)
                self.assertRegex(output, rf"LID 0x0000, .* GID ::ffff:{HOST}")
                self.assertNotIn("invalid data", output)

    def test_perftest(self) -> None:
        pace(self)
        for program in ("ib_write_bw", "ib_read_bw -x 3", "ib_send_bw -c UD",
                        "ib_write_bw -R", "ib_send_lat -c UD -R"):
            with self.subTest(program):
                output = self.converse(f"{program} -d mlx5_0 -F -n 200")
                self.assertRegex(output, r"Link type\s*: Ethernet")
                self.assertRegex(output, r"\n \d+ +200 ")

    def test_rping(self) -> None:
        for host in (HOST, "::1"):
            with self.subTest(host):
                self.assertIn(
                    "ping data: rdma-ping-19: TUVWXYZ",
                    self.converse(f"rping -a {host} -C 20 -S 100 -V -v",
                                  "-c", "-s"))

    def test_udaddy(self) -> None:
        self.assertIn("data transfers complete",
                      self.converse("udaddy", f"-s {HOST}"))

    def test_mckey(self) -> None:
        line = f"stdbuf -oL mckey -b {HOST} -m 239.1.2.3"
        receiver = self.launch(line)
        assert receiver.stdout
        self.assertTrue(any("joined dgid: ::ffff:239.1.2.3" in printed
                            for printed in receiver.stdout))
        self.finish(self.launch(f"{line} -s"))
        self.assertIn("data transfers complete", self.finish(receiver).stdout)

    def test_ucx(self) -> None:
        for transport in ("rc_verbs", "ud_verbs"):
            with self.subTest(transport):
                output = self.converse(
                    f"ucx_perftest -d mlx5_0:1 -x {transport} -t am_bw "
                    "-n 500 -w 10 -f")
                self.assertRegex(output, r"\n(Final:)? +500 ")
