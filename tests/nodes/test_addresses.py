# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Nodes in one network namespace, of which this runs as root."""

import re
import subprocess

from cluster import CALLER, LAST_PING, RPING, Case
from conversation import Local, converse, pace
from harness import DEVICE

HOST = "192.0.2.1"
SECOND = "198.51.100.1"
A = "a --address 10.1.0.1,10.2.0.1,fd00::1"
B = "b --address 10.2.0.2,10.1.0.2,fd00::2"
NETWORK = f"""
ip link set lo up
ip link add near type veth peer name far
ip address add {HOST}/24 dev near
ip address add {SECOND}/24 dev far
ip link set near up
ip link set far up
"""


def setUpModule():
    assert not subprocess.check_output(["ip", "link", "show", "up"]), "not a new namespace"
    subprocess.run(["sh", "-ec", NETWORK], check=True)


class InfiniBand(Case):
    link_layer = "infiniband"
    gid_option = ""

    def setUp(self):
        super().setUp()
        self.env["SOFTHCA_LINK_LAYER"] = self.link_layer
        self.start_daemon()

    def listen(self, node, address="::", port=7000):
        listener = self.launch(node, f"{CALLER} listen {address} {port}")
        self.assertEqual(self.read_line(listener), "listening")
        return listener

    def reach(self, node, address, port=7000, source=""):
        return self.on(node, f"{CALLER} call {address} {port} {source}")

    def converse(self, server_node, server_line, client_node, client_line):
        before = self.sent_bytes(["direct"])
        _, output = converse(Local(self, self.launch(server_node, server_line)),
                             lambda: Local(self, self.launch(client_node, client_line)))
        self.assertGreater(self.sent_bytes(["direct"]), before)
        return output

    def test_each_address_leads_to_its_adapter(self):
        self.listen(A)
        self.listen(B)
        for node, address, route in [
            (B, "10.1.0.1", "b softhca1 10.1.0.2 -> a softhca0 10.1.0.1"),
            (B, "10.2.0.1", "b softhca0 10.2.0.2 -> a softhca1 10.2.0.1"),
            (B, "fd00::1", "b softhca2 fd00::2 -> a softhca2 fd00::1"),
            (A, "10.2.0.2", "a softhca1 10.2.0.1 -> b softhca0 10.2.0.2"),
            (A, "10.2.0.1", "a softhca1 10.2.0.1 -> a softhca1 10.2.0.1"),
            ("c", "10.2.0.1", f"c softhca0 {SECOND} -> a softhca1 10.2.0.1"),
        ]:
            self.assertEqual(self.reach(node, address), route)
        self.assertEqual(self.reach(B, "10.1.0.1", source="10.2.0.2"),
                         "b softhca0 10.2.0.2 -> a softhca0 10.1.0.1")

    def test_listener_on_one_address(self):
        self.listen(A, "10.2.0.1")
        self.assertRegex(self.reach(B, "10.2.0.1"), "-> a softhca1")
        self.assertRegex(self.reach(B, "10.1.0.1"), "-> nobody")
        refused = self.finish(self.launch(B, f"{CALLER} listen 10.1.0.1 7001"), 1)
        self.assertIn("Cannot assign requested address", refused.stderr)

    def test_address_comes_and_goes_with_its_node(self):
        self.assertRegex(self.reach(B, "10.1.0.1"), "ADDR_ERROR: Connection timed out")
        self.assertRegex(self.reach(B, "10.3.0.1"), "ADDR_ERROR: Network is unreachable")
        caller = self.launch(B, f"{CALLER} wait 10.1.0.1 7000")
        self.assertEqual(self.read_line(caller), "resolving")
        holder = self.hold("--node", *A.split())
        self.assertRegex(self.finish(caller).stdout, "10.1.0.2 -> nobody")
        self.finish(holder)
        self.assertRegex(self.reach(B, "10.1.0.1"), "ADDR_ERROR: Connection timed out")

    def test_shared_address_leads_to_the_listener(self):
        self.listen("a", port=7001)
        self.listen("b", port=7002)
        for host in (HOST, "127.0.0.1", "::1"):
            for node, port, owner in [("c", 7001, "a"), ("c", 7002, "b"), ("a", 7002, "b")]:
                self.assertEqual(self.reach(node, host, port),
                                 f"{node} softhca0 {host} -> {owner} softhca0 {host}")
        self.assertRegex(self.reach("c", HOST, 7003), "-> nobody")

    def test_own_listener_comes_first(self):
        self.listen("a")
        self.listen("b")
        for node, owner in [("a", "a"), ("b", "b"), ("c", "a")]:
            self.assertRegex(self.reach(node, "127.0.0.1"), f"-> {owner} ")

    def test_listener_that_comes_after_the_route(self):
        caller = self.launch("b", f"{CALLER} pause {HOST} 7000")
        self.assertEqual(self.read_line(caller), "resolved")
        self.listen("a")
        self.assertRegex(self.finish(caller, stdin="\n").stdout, "-> a softhca0")

    def test_address_of_an_interface_can_be_given(self):
        node = f"a --address {HOST},{SECOND}"
        self.listen("b")
        self.listen(node)
        self.assertRegex(self.reach("b", SECOND), "-> a softhca1")
        self.assertEqual(self.on(node, f"ls {DEVICE}/device/net"), "near")
        self.assertEqual(self.on(node, "ls /sys/class/infiniband/softhca1/device/net"), "far")

    def test_rping(self):
        for server, client, host in [(A, B, "10.2.0.1"), (A, B, "fd00::1"), (A, "c", "fd00::1"),
                                     ("a", "b", "127.0.0.1"), ("a", "b", "::1")]:
            with self.subTest(host, client=client):
                self.assertIn(LAST_PING, self.converse(
                    server, f"{RPING} -s -a ::", client, f"{RPING} -c -a {host}"))

    def test_udaddy(self):
        self.assertIn("data transfers complete",
                      self.converse(A, "udaddy", B, "udaddy -s 10.2.0.1"))

    def test_mckey(self):
        receiver = self.launch(A, "stdbuf -oL mckey -b 10.2.0.1 -m 239.1.2.3")
        self.assertTrue(any("joined dgid" in line for line in receiver.stdout))
        self.on(B, "mckey -b 10.2.0.2 -m 239.1.2.3 -s")
        self.assertIn("data transfers complete", self.finish(receiver).stdout)

    def test_perftest(self):
        pace(self)
        line = "ib_write_bw -F -R -n 50"
        self.assertRegex(self.converse(A, line, "c --address 10.1.0.3", f"{line} 10.1.0.1"),
                         r"\n 65536 +50 ")

    def test_pingpongs(self):
        for kind in ("rc", "ud"):
            line = f"ibv_{kind}_pingpong -d softhca1 {self.gid_option} -c -e -n 20"
            output = self.converse(A, line, B, f"{line} 127.0.0.1")
            self.assertIn("20 iters in", output)
            self.assertNotIn("invalid data", output)
            self.assertEqual(len(set(re.findall(r"(LID \w+),.* (GID .*)", output))), 2)


class Ethernet(InfiniBand):
    link_layer = "ethernet"
    gid_option = "-g 3"

    def gids(self, node, device):
        info = self.on(node, f"ibv_devinfo -v -d {device}")
        return dict(re.findall(r"GID\[ *(\d+)\]:\s+(\S+), RoCE v2", info))

    def test_gid_tables(self):
        first, second, third = (self.gids(A, f"softhca{i}") for i in range(3))
        self.assertEqual(first["3"], "::ffff:10.1.0.1")
        self.assertIn(f"::ffff:{HOST}", first.values())
        self.assertEqual(list(second.values())[1:], ["::ffff:10.2.0.1", "::ffff:127.0.0.1"])
        self.assertEqual(list(third.values())[1:], ["::ffff:127.0.0.1", "fd00::1"])
        self.assertEqual(self.gids("a --address 10.9.0.1", "softhca0")["3"], "::ffff:10.9.0.1")
        self.assertNotIn("::ffff:10.9.0.1", self.gids("a", "softhca0").values())


class Gids(Case):
    def test_af_ib(self):
        node = "a --adapters 2"
        self.hold("--node", *node.split())
        gid = self.on(node, "cat /sys/class/infiniband/softhca1/ports/1/gids/0")
        server = self.launch(node, f"ucmatose -f gid -P ib -b {gid}")
        _, output = converse(
            Local(self, server),
            lambda: Local(self, self.launch("b", f"ucmatose -f gid -P ib -s {gid}")))
        self.assertIn("data transfers complete", output)
