# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The RoCE v2 wire between two hosts."""

import hosts
from harness import TREE
from hosts import IPV4_GID, IPV6_GID

PERFTEST_PORT = 18515


class Case(hosts.Case):
    def run_program(self, path, gid, options=(), **env):
        """Runs a test program on a, whose peers go to b."""
        return self.finish(self.a.run(TREE / "tests" / path, options=options,
                                      TEST_PEER_HOST=str(self.b.pid), TEST_GID_INDEX=str(gid),
                                      **env))

    def perftest(self, program, gid, *options):
        return self.serve_and_call(PERFTEST_PORT, program, "-F", "-x", str(gid), *options)


class Packets(Case):
    def test_ipv4(self):
        self.join()
        self.a.hold()
        self.run_program("roce/packets", IPV4_GID)
        self.assertEqual(self.a.errors()["rx_icrc_encapsulated"], 1)

    def test_ipv6(self):
        self.join()
        self.run_program("roce/packets", IPV6_GID)


class Perftest(Case):
    def test_each_operation(self):
        self.join(mtu=1500)
        for gid in IPV4_GID, IPV6_GID:
            for program in "ib_write_bw", "ib_read_bw", "ib_send_bw", "ib_atomic_bw":
                with self.subTest(program, gid=gid):
                    client, _ = self.perftest(program, gid, "-n", "200", "-N")
                    self.assertRegex(client.stdout, r"\n \d+ +200 ")
