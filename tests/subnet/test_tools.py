# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The diagnostics of infiniband-diags, on the node a, about the node b."""

import re

import managed
from harness import DEVICE, wait_for
from managed import fields

ITERATIONS, SIZE, HEADERS = 100, 1000, 24


class Tools(managed.Case):
    def setUp(self):
        super().setUp()
        self.add_nodes("a", "b")

    def test_discovery_needs_no_manager(self):
        guid, lid, port = self.guid("b")[2:], self.lid("b"), self.switch_port("b")
        self.assertRegex(self.tool("ibnetdiscover"),
                         rf'\[{port}\]\s+"H-{guid}"\[1\].*"b softhca0" lid {lid} 4xEDR')
        self.assertRegex(self.tool("iblinkinfo"),
                         rf'{port}\[ *\] ==\( *4X +25.78125 Gbps Active/ *LinkUp\)==> +{lid} +1\[')

    def test_all_agree(self):
        manager = self.start_opensm(options="-D 7")
        guid, lid, sm_lid = self.guid("b"), self.lid("b"), self.lid("a")
        grouped = ":".join(re.findall("....", guid[2:]))

        stat = fields(self.tool("ibstat", "b"))
        self.assertEqual([stat[name] for name in ("Node GUID", "Port GUID", "State", "Rate")],
                         [guid, guid, "Active", "100"])
        self.assertEqual([int(stat["Base lid"]), int(stat["SM lid"])], [lid, sm_lid])
        status = fields(self.tool("ibstatus", "b"))
        self.assertEqual([status["default gid"], status["sm lid"]],
                         [f"fe80:0000:0000:0000:{grouped}", hex(sm_lid)])
        self.assertEqual(fields(self.tool("ibv_devinfo", "b"))["node_guid"], grouped)
        self.assertIn(f"caguid={int(guid, 16):#x}\n", self.tool("ibnetdiscover"))
        self.assertIn(guid, self.tool("iblinkinfo"))
        for address in lid, f"-G {guid}", f"-D 0,1,{self.switch_port('b')}":
            self.assertEqual(fields(self.tool(f"smpquery nodeinfo {address}"))["PortGuid"], guid)
        self.assertEqual(fields(self.tool(f"smpquery nodedesc {lid}"))["Node Description"],
                         self.tool(f"cat {DEVICE}/node_desc", "b").strip())
        self.assertEqual(fields(self.tool(f"smpquery portinfo {lid}"))["CapMask"],
                         hex(int(self.sysfs("b", "cap_mask"), 16)))
        self.assertRegex(self.tool(f"ibroute {self.switch_lid()}"),
                         rf"0x{lid:04x} {self.switch_port('b'):03} : .*{guid}: 'b softhca0'")
        record = fields(self.tool(f"saquery NodeRecord {lid}", "b"))
        self.assertEqual([record["node_guid"], record["NodeDescription"]], [guid, "b softhca0"])
        self.assertEqual(self.tool("saquery", "b").count("NodeRecord dump"), 3)
        self.assertRegex(self.tool("sminfo", "b"),
                         rf"sm lid {sm_lid} sm guid {int(self.guid('a'), 16):#x},.*SMINFO_MASTER")
        self.assertIn(f"Assigned port {guid},  LID [{lid},{lid}]", manager.log())
        self.assertEqual(manager.errors(), [])

    def test_ibping(self):
        self.start_opensm()
        self.on("b", "ibping", "-S")
        ping = f"ibping -f -c 3 -G {self.guid('b')}"
        wait_for(lambda: "3 received" in self.tool(ping, status=None), "the server to answer")

    def test_ibportstate(self):
        self.start_opensm()
        port = f"ibportstate {self.switch_lid()} {self.switch_port('b')}"
        self.assertEqual(fields(self.tool(port))["LinkState"], "Active")
        self.tool(f"{port} disable")
        self.assertEqual(fields(self.tool(port))["PhysLinkState"], "Disabled")
        self.assertEqual([self.sysfs("b", "state"), self.sysfs("b", "phys_state")],
                         ["1: DOWN", "2: Polling"])
        self.tool(f"{port} width 1")
        self.tool(f"{port} enable")
        wait_for(lambda: self.sysfs("b", "state") == "4: ACTIVE", "OpenSM to activate the port")
        self.assertEqual(self.sysfs("b", "rate"), "25 Gb/sec (1X EDR)")
        self.assertEqual(fields(self.tool("ibv_devinfo -v", "b"))["active_width"], "1X (1)")

    def test_counters_match_direct_traffic(self):
        self.start_opensm(options="--sweep 0")
        ends = f"{self.lid('b')} 1", f"{self.switch_lid()} {self.switch_port('b')}"
        self.run_pair("ibv_rc_pingpong -e -n 1")
        for end in ends:
            self.tool(f"perfquery -x -R {end}")
        self.run_pair(f"ibv_rc_pingpong -e -n {ITERATIONS} -s {SIZE}")
        for end in ends:
            counters = fields(self.tool(f"perfquery -x {end}"))
            for way in "Xmit", "Rcv":
                self.assertEqual(int(counters[f"Port{way}Pkts"]), ITERATIONS)
                self.assertEqual(4 * int(counters[f"Port{way}Data"]), ITERATIONS * (SIZE + HEADERS))
        self.assertGreater(self.status()["closed"]["direct"]["messages"], ITERATIONS)

    def test_perftest_multicast(self):
        manager = self.start_opensm()
        self.run_pair("ib_send_lat -F -c UD -g -e -n 20")
        self.assertEqual(manager.errors(), [])
