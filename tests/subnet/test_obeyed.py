# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What OpenSM sets decides where real traffic goes. talk.c has the commands that send it."""

import os
import re
import signal

import managed
from conversation import Local, converse
from harness import wait_for
from managed import fields

ADDRESSES = "10.0.0.1,10.0.0.2,10.0.0.3"
RESOLVED = "RDMA_CM_EVENT_ROUTE_RESOLVED 0"
ENETRESET = 102
MTU_1024, MTU_4096 = 3, 5
RATE_10, RATE_100 = 3, 16


class Obeyed(managed.Case):
    """OpenSM runs on the node a, and the traffic between the three adapters of t."""

    def setUp(self):
        super().setUp()
        self.add_nodes("a")
        self.talker = self.start([self.softhca, "run", "--node", "t", "--address", ADDRESSES,
                                  self.share(os.environ["TALK_PROGRAM"])])
        for adapter in range(3):
            self.say(f"watch {adapter}")

    def say(self, line):
        self.talker.stdin.write(line + "\n")
        self.talker.stdin.flush()
        answer = self.read_line(self.talker)
        self.assertIsNone(self.talker.poll(), line)
        return answer

    def attempt(self, pairing):
        self.say(pairing)
        return self.say("send")

    def port_file(self, adapter, name):
        return self.tool(f"cat /sys/class/infiniband/softhca{adapter}/ports/1/{name}", "t").strip()

    def test_lids_lmc_and_prefix(self):
        self.start_opensm(options="--reassign_lids --lmc 2 --subnet_prefix 0xfec0000000000007")
        lids = [self.lid("t", adapter) for adapter in range(3)]
        self.assertEqual([lid % 4 for lid in lids], [0] * 3)
        self.assertLess(max(lids), 32)
        self.assertEqual(self.port_file(1, "lid"), hex(lids[1]))
        self.assertEqual(self.port_file(1, "lid_mask_count"), "2")
        self.assertRegex(self.port_file(1, "gids/0"), "^fec0:0000:0000:0007:")
        port = fields(self.tool("ibv_devinfo -d softhca1", "t"))
        self.assertEqual([int(port[name], 0) for name in ("port_lid", "port_lmc", "sm_lid")],
                         [lids[1], 2, self.lid("a")])
        self.assertEqual(set(self.say("events 1").split(",")),
                         {"LID change", "SM change", "client reregistration", "GID table change",
                          ""})
        for kind in "rc", "ud":
            for bits in 0, 3:
                self.assertEqual(self.attempt(f"{kind} 0 1 0 0 {bits}"),
                                 f"from {lids[0]} to +{bits}")
            self.assertEqual(self.attempt(f"{kind} 0 1 0 0 4"), "lost")
        self.assertEqual(self.say("route 0 1"), f"{RESOLVED} dlid {lids[1]} sl 0 mtu {MTU_4096} "
                         f"rate {RATE_100} prefix fec0000000000007")

        _, output = converse(
            Local(self, self.on("t", *"rping -s -C 3 -V".split())),
            lambda: Local(self, self.on("a", *"rping -c -C 3 -v -a 10.0.0.2".split())))
        self.assertIn("ping data: rdma-ping-2", output)

    def test_forwarding_table(self):
        """OpenSM's engine "file" reads the format that ibroute writes."""
        manager = self.start_opensm(options="-R file -U routes")
        table = self.tool(f"ibroute {self.switch_lid()}")
        lids = [self.lid("t", adapter) for adapter in range(3)]
        entry = re.search(rf"^0x{lids[1]:04x} .*\n", table, re.MULTILINE)[0]

        def route(new_entry):
            self.write("routes", table.replace(entry, new_entry))
            manager.sweep()

        for kind, wrong in ("rc", f"0x{lids[1]:04x} {self.switch_port('t', 2)}\n"), ("ud", ""):
            self.assertEqual(self.attempt(f"{kind} 0 1"), f"from {lids[0]} to +0")
            route(wrong)
            self.assertEqual(self.say("send"), "lost")
            self.assertEqual(self.attempt(f"{kind} 0 2"), f"from {lids[0]} to +0")
            route(entry)
        self.assertEqual(self.attempt("rc 0 1"), f"from {lids[0]} to +0")

    def test_a_cm_message_needs_a_route(self):
        """The switch keeps OpenSM's table, and without an SA nobody is asked for a path."""
        manager = self.start_opensm(options="-R file -U routes")
        table = self.tool(f"ibroute {self.switch_lid()}")
        self.write("routes", re.sub(rf"(?m)^0x{self.lid('t', 1):04x} .*\n", "", table))
        manager.sweep()
        manager.kill()
        wait_for(lambda: not self.status()["subnet"]["managers"], "the subnet manager to leave")
        self.assertIn("REJECTED", self.tool("rping -c -a 10.0.0.3", status=None))
        self.assertRegex(
            self.tool("env SOFTHCA_CM_TIMEOUT_MS=5 SOFTHCA_EXPLAIN=1 rping -c -a 10.0.0.2",
                      status=None), "UNREACHABLE .*: the switch has no route to that LID")

    def test_a_sweep_on_a_shaped_link_is_captured(self):
        file = self.scratch / "sweep.pcap"
        capture = self.start([self.softhca, "capture", file])
        self.assertEqual(capture.stderr.readline(), "softhca: capturing\n")
        self.call("link", "a", "--delay=1ms", "--rate=100Mb", "--loss=2%", "--seed=1")
        self.start_opensm(options="--timeout 20 --retries 20")
        self.call("link", "a", "clear")
        self.tool(f"perfquery {self.lid('t', 1)}")
        capture.send_signal(signal.SIGINT)
        self.finish(capture)

        names = "mad.mgmtclass", "mad.method", "lrh.vl", "bth.destqp"
        output = self.finish(self.start(
            ["tshark", "-n", "-r", file, "-T", "fields", "-e", "_ws.malformed",
             *(word for name in names for word in ("-e", f"infiniband.{name}"))],
            HOME=str(self.scratch))).stdout
        rows = [line.split("\t") for line in output.splitlines()]
        self.assertEqual({row[0] for row in rows}, {""})
        seen = {tuple(int(field, 0) for field in row[1:]) for row in rows}
        directed, performance, get, put, response = 0x81, 4, 1, 2, 0x81
        self.assertLessEqual({(directed, method, 15, 0) for method in (get, put, response)} |
                             {(performance, method, 0, 1) for method in (get, response)}, seen)

    def test_partitions(self):
        guids = [self.guid("t", adapter) for adapter in range(3)]

        def partition(members):
            self.write("partitions", f"Default=0x7fff: ALL=full;\nblue=0x12: {members};\n")

        def violations(adapter):
            return int(fields(self.tool(f"smpquery portinfo {self.lid('t', adapter)}"))
                       ["PkeyViolations"])

        partition(f"{guids[0]}=full, {guids[1]}=limited, {guids[2]}=limited")
        manager = self.start_opensm(options="-P partitions --part_enforce off")
        self.assertEqual([self.port_file(adapter, "pkeys/1") for adapter in range(3)],
                         ["0x8012", "0x0012", "0x0012"])
        self.assertIn("P_Key change", self.say("events 1"))
        for kind in "rc", "ud":
            self.assertIn("from", self.attempt(f"{kind} 0 1 1 1"))
            self.assertIn("from", self.attempt(f"{kind} 1 0 1 1"))
            for pairing, receiver in ("1 2 1 1", 2), ("0 1 1 0", 1):
                before = violations(receiver)
                self.assertEqual(self.attempt(f"{kind} {pairing}"), "lost")
                self.assertGreater(violations(receiver), before)
        self.assertEqual(int(fields(self.tool("ibv_devinfo -v -d softhca2", "t"))["bad_pkey_cntr"],
                             0), violations(2))

        self.assertIn("from", self.attempt("rc 0 1 1 1"))
        partition(f"{guids[0]}=full, {guids[2]}=limited")
        manager.sweep()
        self.assertEqual(self.port_file(1, "pkeys/1"), "0x0000")
        self.assertEqual(self.say("send"), "lost")

    def test_the_switch_enforces_partitions(self):
        guids = [self.guid("t", adapter) for adapter in range(3)]

        def violations():
            ports = (self.switch_port("t", adapter) for adapter in range(3))
            counters = [fields(self.tool(f"perfquery {self.switch_lid()} {port}"))
                        for port in ports]
            return sum(int(port[f"Port{way}ConstraintErrors"])
                       for port in counters for way in ("Xmit", "Rcv"))

        self.write("partitions", "Default=0x7fff: ALL=full;\n"
                   f"blue=0x12: {guids[0]}=full, {guids[1]}=limited;\n")
        self.start_opensm(options="-P partitions")
        self.assertIn("from", self.attempt("rc 0 1 1 1"))
        self.assertEqual(violations(), 0)
        self.assertEqual(self.attempt("ud 0 2 1 0"), "lost")
        self.assertGreater(violations(), 0)

    def test_paths_come_from_the_administrator(self):
        guids = [self.guid("t", adapter) for adapter in range(3)]
        self.write("partitions", f"Default=0x7fff: ALL=limited, SELF=full, {guids[0]}=full;\n")
        self.write("policy", "qos-levels\nqos-level\nname: default\nsl: 3\n"
                   f"mtu-limit: {MTU_1024}\nrate-limit: {RATE_10}\nend-qos-level\nend-qos-levels\n")
        self.start_opensm(options="-P partitions -Q -Y policy")
        self.assertIn(f"{RESOLVED} dlid {self.lid('t', 0)} sl 3 mtu {MTU_1024} rate {RATE_10} ",
                      self.say("route 1 0"))
        self.assertEqual(self.say("route 1 2"), "RDMA_CM_EVENT_ROUTE_ERROR -22")

    def test_multicast_reaches_members_only(self):
        def wait_for_hearers(expected):
            wait_for(lambda: self.say("shout 0") == expected, f"the group to have {expected}")

        self.say("join 1")
        self.assertEqual(self.say("shout 0"), "1,2,")
        manager = self.start_opensm()
        self.assertEqual(self.say("cm-event"), f"RDMA_CM_EVENT_MULTICAST_ERROR -{ENETRESET}")
        self.say("leave 1")
        mlid = self.say("join 0")
        self.assertEqual(self.say("join 1"), mlid)
        wait_for_hearers("1,")
        self.assertRegex(self.tool(f"ibroute -M {self.switch_lid()}"), rf"{mlid} +x x *\n")
        self.say("join 2")
        wait_for_hearers("1,2,")
        self.say("leave 1")
        wait_for_hearers("2,")
        self.assertEqual(manager.errors(), [])

    def test_port_events(self):
        self.start_opensm()
        self.say("events 0")
        self.links("t/0", "down")
        self.assertEqual(self.say("events 0"), "port error,")
        self.links("t/0", "up")
        wait_for(lambda: "port active" in self.say("events 0"), "the port to be activated")
        self.assertEqual(self.port_file(0, "state"), "4: ACTIVE")
