# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock programs and middleware between two hosts. Counters show that the data took the wire."""

import re
from contextlib import contextmanager
from pathlib import Path

import hosts
import puppet
from conversation import Local, converse, pace
from harness import TREE

PINGPONG_PORT = 18515
UCX_PORT = 13337
MIB = 1 << 20

# What mpirun uses in place of ssh. It tells hosts apart by their names.
AGENT = """#!/bin/sh
shift
exec nsenter --target={pid} --net --mount --wdns="$PWD" unshare --uts sh -c "hostname b; $*"
"""


class Case(hosts.Case):
    def hold_both(self):
        for host in self.a, self.b:
            host.hold()

    def adapters(self):
        return [host.status()["nodes"][0]["adapters"][0] for host in (self.a, self.b)]

    def received(self):
        """The bytes of both adapters, and those of both interfaces."""
        tables = "".join(Path(f"/proc/{host.pid}/net/dev").read_text() for host in (self.a, self.b))
        return (sum(adapter["received"]["bytes"] for adapter in self.adapters()),
                sum(map(int, re.findall(r"eth0: *(\d+)", tables))))

    @contextmanager
    def crossing(self, least):
        before = self.received()
        yield
        for earlier, later in zip(before, self.received()):
            self.assertGreaterEqual(later - earlier, least)

    def converse(self, server_line, client_line, least):
        with self.crossing(least):
            return "".join(converse(Local(self, self.b.run(*server_line.split()), self.b.status),
                                    lambda: Local(self, self.a.run(*client_line.split()))))


class Stock(Case):
    def setUp(self):
        super().setUp()
        self.join(mtu=1500)
        self.hold_both()

    def test_rping(self):
        link_local = re.search(r"fe80::[\w:]+", self.b.shell("ip address show eth0"))[0]
        for address in self.b.ipv4, self.b.ipv6, f"{link_local}%eth0":
            with self.subTest(address):
                line = f"rping -a {address} -C 20 -S 5000 -V"
                self.assertIn("ping data: rdma-ping-19: TUVWXYZ",
                              self.converse(f"{line} -s", f"{line} -c -v", 2 * 20 * 5000))

    def test_examples(self):
        """udaddy has one connection, as its server would wait for ever after some of several."""
        for program in "ucmatose -c 4", "udaddy -C 40":
            for address in self.b.ipv4, self.b.ipv6:
                with self.subTest(program, address=address):
                    self.assertIn("data transfers complete", self.converse(
                        f"{program} -b {address}", f"{program} -s {address}", 8000))

    def test_perftest(self):
        pace(self)
        for program, size in (("ib_write_bw", 65536), ("ib_read_bw", 65536), ("ib_send_lat", 2),
                              ("ib_send_lat -c UD", 2)):
            with self.subTest(program):
                line = f"{program} -R -F -n 50"
                self.assertRegex(self.converse(line, f"{line} {self.b.ipv4}", 50 * size),
                                 rf"(?s)rdma_cm QPs\s*: ON.*\n {size} +50 ")

    def test_ucx(self):
        for transport, size in ("rc_v", MIB), ("ud_v", MIB // 8):
            self.env["UCX_TLS"] = transport
            with self.subTest(transport), self.crossing(10 * size):
                client, _ = self.serve_and_call(
                    UCX_PORT, *f"ucx_perftest -t tag_bw -s {size} -n 10 -w 1".split())
                self.assertRegex(client.stdout, r"\nFinal: +10 ")

    def test_mpi(self):
        agent = self.scratch / "agent"
        agent.write_text(AGENT.format(pid=self.b.pid))
        agent.chmod(0o700)
        with self.crossing(8 * MIB):
            job = self.a.start(
                "mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none",
                "--host", f"{self.a.ipv4},{self.b.ipv4}", "--mca", "plm_rsh_agent", agent,
                *"--mca pml ucx --mca pml_ucx_devices any -x UCX_TLS=rc_v,self".split(),
                self.softhca, "run", "--roce", "eth0", TREE / "tests/applications/test-collectives",
                HOME=str(self.scratch))
            self.assertEqual(self.finish(job).stdout, "2 ranks agree\n")


class Routed(Case):
    def setUp(self):
        super().setUp()
        self.join_by_router()
        self.hold_both()

    def test_connection_has_the_hop_limit_of_its_route(self):
        """The pingpongs ask for 1."""
        for program in "ibv_rc_pingpong", "ibv_uc_pingpong":
            for gid in hosts.IPV4_GID, hosts.IPV6_GID:
                with self.subTest(program, gid=gid), self.crossing(2 * 10 * 4096):
                    self.serve_and_call(PINGPONG_PORT, program, "-e", "-n", "10", "-g", str(gid))

    def test_rdma_cm(self):
        for program in "ucmatose", "udaddy":
            for address in self.b.ipv4, self.b.ipv6:
                with self.subTest(program, address=address):
                    self.converse(f"{program} -b {address}", f"{program} -s {address}", 2000)


class Trouble(Case):
    def test_peer_dies(self):
        self.join()
        server, client = (puppet.Puppet(host.run(puppet.PROGRAM)) for host in (self.b, self.a))
        client.do(f"call tcp {self.b.ipv6} 7471")
        client.expect("REJECTED 8")
        server.listen("tcp :: 7471")
        client.do(f"call tcp {self.b.ipv6} 7471")
        server.expect("CONNECT_REQUEST 0 puppet")
        server.do("accept")
        client.expect("CONNECT_RESPONSE 0 puppet")
        client.do("establish")
        server.expect("ESTABLISHED 0")
        server.process.kill()
        client.expect("DISCONNECTED 0")

    def test_bad_cable(self):
        """Of all packets, 10% each are lost, doubled and overtaken."""
        self.join_by_relay(10)
        self.hold_both()
        self.env["SOFTHCA_CM_TIMEOUT_MS"] = "200"
        line = "ucmatose -c 40 -C 0"
        self.assertIn("test complete", self.converse(line, f"{line} -s {self.b.ipv4}", 0))
        counts = [adapter["roce"]["cm"] for adapter in self.adapters()]
        self.assertGreater(sum(count["repeated"] for count in counts), 0)
        self.assertEqual(sum(count["malformed"] for count in counts), 0)
