# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Debian 13's RDMA programs. scripts/matrix runs one class inside that root.

The summary for its table goes to descriptor 3.
"""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

import harness
import test_stock
from conversation import Local, converse, pace
from harness import wait_for

HERE = Path(__file__).resolve().parent
ITERATIONS = "200"
FI_PINGPONG_PORT = 47592

# Elsewhere, this build of ucx_perftest expects to be part of an MPI job.
ON_A_TERMINAL = ("sh", "-c", 'exec "$@" </dev/ptmx', "sh")

notes: list[str] = []


class Perftest(test_stock.Pairs):
    def check(self, output: str) -> None:
        self.assertRegex(output, rf"\n \d+ +{ITERATIONS} ")

    def test_verbs(self) -> None:
        for verb in ("send", "write", "read", "atomic"):
            for program in (f"ib_{verb}_lat", f"ib_{verb}_bw"):
                with self.subTest(program):
                    self.check(self.run_pair(program, "-n", ITERATIONS)[1])

    def test_other_transports(self) -> None:
        for transport in ("UC", "UD", "XRC"):
            with self.subTest(transport):
                self.check(self.run_pair("ib_send_lat", "-c", transport,
                                         "-n", ITERATIONS)[1])

    def test_rdma_cm(self) -> None:
        line = [str(self.softhca), "run", "--", "ib_write_bw", "-R", "-n", ITERATIONS]
        pace(self)
        _, output = converse(Local(self, self.start(line)),
                             lambda: Local(self, self.start([*line, "127.0.0.1"])))
        self.check(output)


class Ucx(test_stock.Pairs):
    def check(self, *options: str) -> None:
        with self.subTest(" ".join(options)):
            _, output = self.run_pair(*ON_A_TERMINAL, "ucx_perftest", *options,
                                      "-n", ITERATIONS, "-w", "10")
            self.assertRegex(output, rf"Final: +{ITERATIONS} ")

    def check_transport(self, transport: str, *tests: str) -> None:
        for test in tests:
            self.check("-x", transport, "-d", "softhca0:1", "-t", test)

    def check_protocols(self, transports: str) -> None:
        self.env["UCX_TLS"] = transports
        for size in ("8", "262144"):
            self.check("-t", "tag_bw", "-s", size)

    def test_rc_verbs(self) -> None:
        self.check_transport("rc_verbs", "am_lat", "put_lat", "fadd")
        self.check_protocols("rc_verbs,ud_verbs:aux")

    def test_ud_verbs(self) -> None:
        self.check_transport("ud_verbs", "am_lat")
        self.check_protocols("ud_verbs")


class Libfabric(test_stock.Pairs):
    @classmethod
    def setUpClass(cls) -> None:
        """rxm needs an IP address, and libfabric ignores those of lo."""
        subprocess.run(["ip", "-batch", "-"], check=True, text=True, input="""
            link add near type veth peer name far
            address add 192.0.2.1/24 dev near
            link set far up
            link set near up
            """)

    def check(self, provider: str, endpoint: str) -> None:
        """The network is this run's own, so the default port is free."""
        line = ["run", "--", "fi_pingpong", "-p", provider, "-e", endpoint,
                "-c", "-I", "20", "-S", "1024"]
        server = self.start([self.softhca, *line])
        wait_for(lambda: test_stock.is_listening(FI_PINGPONG_PORT) or
                 server.poll() is not None, "fi_pingpong to listen")
        client = self.call(*line, "127.0.0.1")
        self.assertRegex(client.stdout, r"\n1k +20 +=20 ")
        self.finish(server)

    def test_msg(self) -> None:
        self.check("verbs", "msg")

    def test_rdm(self) -> None:
        self.check("verbs;ofi_rxm", "rdm")


class Pyverbs(harness.Case):
    def stand_in_for_rdma_link(self) -> None:
        """The suite asks iproute2 for the port's interface, and then sysfs.

        The hosted driver has no RDMA netlink, so the real command fails.
        """
        command = self.scratch / "rdma"
        command.write_text("#!/bin/sh\necho '[]'\n")
        command.chmod(0o755)
        self.env["PATH"] = f"{self.scratch}:{self.env['PATH']}"
        notes.append("with a stand-in for 'rdma link'")

    def test_rdma_cores_own(self) -> None:
        self.stand_in_for_rdma_link()
        result = self.call("run", "--", sys.executable, "-B",
                           HERE.parent / "pyverbs/check.py",
                           HERE / "debian13-skips.txt", "--minimum", "108",
                           "--category", "rdma-flush", "--category", "srq-resize",
                           status=None)
        print(result.stderr, result.stdout)
        notes[:0] = re.findall(r"\d+ of \d+ passed.*", result.stdout)
        self.assertEqual(result.returncode, 0)


def main() -> None:
    result = unittest.main(exit=False, verbosity=2).result
    problems = [re.sub(r" \(.*?\)", "", str(test))
                for test, _ in result.failures + result.errors]
    outcome = (f"failed: {', '.join(problems)}" if problems else
               f"{result.testsRun} tests")
    os.write(3, ("; ".join(notes) or outcome).encode())
    sys.exit(not result.wasSuccessful())


main()
