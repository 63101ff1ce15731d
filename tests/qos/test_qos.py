# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Lanes, receive contexts and congestion control, as stock programs set and read them."""

import re

import fabric
import managed
from harness import wait_for
from managed import fields

LANES = """
qos_high_limit 7
qos_vlarb_high 2:9
qos_vlarb_low 0:192,1:64
qos_sl2vl 0,1,2,5,15,0,0,0,0,0,0,0,0,0,0,7
"""

CONGESTION = """
cc_sw_cong_setting_control_map 0x1f
cc_sw_cong_setting_victim_mask 0x0102
cc_sw_cong_setting_threshold 15
cc_sw_cong_setting_packet_size 2
cc_sw_cong_setting_marking_rate 1
cc_ca_cong_setting_control_map 0x3
cc_ca_cong_setting_ccti_timer 0 60000
cc_ca_cong_setting_ccti_increase 0 1
cc_ca_cong_setting_trigger_threshold 0 1
cc_ca_cong_setting_ccti_min 1 4
cc_cct """ + ",".join(f"3:{n}" for n in range(70))


def values(output, name):
    return re.findall(rf"^{name}:\.+(.*)$", output, re.MULTILINE)


def cells(output, start):
    """Of the rows of smpquery's tables that start so."""
    return [[int(cell, 0) for cell in re.findall(r"\|\s*(\w+)", row)]
            for row in output.splitlines() if row.startswith(start)]


class Managed(managed.Case):
    def setUp(self):
        super().setUp()
        self.add_nodes("a", "b")

    def test_lanes(self):
        manager = self.start_opensm(options="-Q", config=LANES)
        switch, port = self.switch_lid(), self.switch_port("b")
        for place in f"{self.lid('b')} 1", f"{switch} {port}":
            info = fields(self.tool(f"smpquery portinfo {place}"))
            self.assertEqual([info[name] for name in ("VLCap", "OperVLs", "VLHighLimit")],
                             ["VL0-7", "VL0-7", "7"])
            maps = cells(self.tool(f"smpquery sl2vl {place}"), "ports:")
            self.assertEqual({tuple(row) for row in maps}, {(0, 1, 2, 5, 15, *[0] * 10, 7)})
            tables = self.tool(f"smpquery vlarb {place}")
            self.assertEqual(cells(tables, "VL "), [[0, 1, *[0] * 6], [2, *[0] * 7]])
            self.assertEqual(cells(tables, "WEIGHT"), [[192, 64, *[0] * 6], [9, *[0] * 7]])

        self.run_pair("ib_read_lat -n 100 -S 3")
        self.assertGreater(self.status()["closed"]["direct"]["messages"], 0)

        capture = self.start([self.softhca, "capture", "-c", "20", "lanes.pcap"])
        self.assertIn("capturing", capture.stderr.readline())
        self.run_pair("ib_write_bw -n 5 -S 3")
        self.finish(capture)
        lanes = self.finish(self.start(["tshark", "-r", "lanes.pcap", "-T", "fields", "-e",
                                        "infiniband.lrh.vl", "-e", "infiniband.lrh.sl"])).stdout
        self.assertEqual({tuple(int(word, 0) for word in line.split())
                          for line in lanes.splitlines()}, {(5, 3)})

        _, client = self.start_pair("ib_write_bw -n 5 -S 4 -u 5")
        self.assertIn("syndrom", self.finish(client, 1).stderr)
        self.assertIn("mapped to no data lane", self.call("status").stdout)
        self.assertEqual(manager.errors(), [])

    def test_one_lane(self):
        self.start_opensm(config="max_op_vls 1")
        self.assertIn("receive contexts: 4, by QP number alone, since only one lane is in",
                      self.call("status").stdout)

    def test_congestion_control(self):
        manager = self.start_opensm(options="--congestion_control", config=CONGESTION)
        a, b, switch = self.lid("a"), self.lid("b"), self.switch_lid()

        def query(line):
            return self.tool(f"ibccquery {line}")

        wait_for(lambda: len(values(query(f"CT {b}"), "CCT_Multiplier")) == 70, "the table")
        self.assertEqual(values(query(f"CT {a}"), "CCT_Multiplier"), [str(n) for n in range(70)])
        setting = fields(query(f"SS {switch}"))
        self.assertEqual([int(setting[name], 16) for name in
                          ("Victim_Mask", "Threshold", "Packet_Size", "Marking_Rate")],
                         [0x102, 15, 2, 1])
        self.assertEqual(values(query(f"CS {a}"), "CCTI_Min")[:3], ["0", "4", "0"])

        self.links("b", "--rate", "100Mb")
        self.run_pair("ib_write_bw -n 20")
        log = fields(query(f"CL {switch}"))
        self.assertEqual([int(log[name]) for name in ("LogType", "SLID", "DLID")], [1, a, b])
        self.assertEqual(int(log["PortMap"], 16), 1 << self.switch_port("b"))
        log = fields(query(f"CL {a}"))
        self.assertEqual([int(log[name], 0) for name in
                          ("LogType", "ThresholdCongestionEventMap", "Local_LID_CN",
                           "Remote_LID_CN_Entry")], [2, 1, a, b])
        self.assertEqual(manager.errors(), [])

    def test_each_attribute(self):
        self.start_opensm()
        b, switch = self.lid("b"), self.switch_lid()

        def change(setting, query):
            self.tool(f"ibccconfig {setting}")
            return self.tool(f"ibccquery {query}")

        for lid, blocks in (b, "2"), (switch, "0"):
            self.assertEqual(fields(self.tool(f"ibccquery CP {lid}"))["ClassVersion"], "2")
            self.assertEqual(fields(self.tool(f"ibccquery CI {lid}"))["ControlTableCap"], blocks)
            self.assertRegex(self.tool(f"ibccquery TI {lid}"), r"Timestamp:\.+\d+")
        self.assertEqual(values(change(f"SS {switch} 0x14 0 0 3 4 0 0:0 5", f"SP {switch}"),
                                "Cong_Parm_Marking_Rate"), ["5"] * 255)
        self.assertEqual(values(change(f"SP {switch} 2 1 0 9 8 7", f"SP {switch}"),
                                "Packet_Size")[:4], ["4", "4", "8", "4"])
        self.assertEqual(values(change(f"CS {b} 1 0x5 100 2 3 4", f"CS {b}"), "CCTI_Timer")[:4],
                         ["100", "0", "100", "0"])
        self.assertEqual(values(change(f"CT {b} 2 0 0:0 1:5 3:9", f"CT {b}"), "CCT_Shift"),
                         ["0", "1", "3"])

        self.tool(f"ibccconfig CK {b} 0x1234 1 0 0")
        self.assertIn("failed", self.tool(f"ibccquery -t 10 CK {b}", status=255))
        key = fields(self.tool(f"ibccquery -c 0x1234 CK {b}"))
        self.assertEqual([int(key[name], 0) for name in ("CC_Key", "CC_KeyProtectBit")],
                         [0x1234, 1])
        self.assertGreater(int(key["CC_KeyViolations"]), 0)


class Command(fabric.Case):
    def contexts(self, option):
        daemon = self.start([self.softhca, "daemon", "--receive-contexts", option])
        self.read_line(daemon)
        text, status = self.call("status").stdout, self.status()
        daemon.terminate()
        self.finish(daemon)
        return text, status["receive_contexts"]

    def test_the_map(self):
        for option in "3,1,2", " 3, 1 ,2", "3 1 2":
            text, status = self.contexts(option)
            self.assertIn("receive contexts: 16, by a map of 32 entries for 2 bits of QP number and"
                          " 3 of VL\n  VL0 1-3, VL1 4, VL2 5-6, VL3 7-8,", text)
            self.assertEqual(status["map"][:3], [[1, 2, 3, 1], [4] * 4, [5, 6, 5, 6]])
            self.assertIsNone(status["plain_because"])

    def test_plain_spreading(self):
        for option, cause in ("17", "more than 7 bits"), ("1,33", "more than 32 contexts"):
            text, status = self.contexts(option)
            self.assertRegex(text, f"by QP number alone, since .*{cause}")
            self.assertEqual((status["map"], status["map_entries"]), (None, 0))

    def test_refusals(self):
        for option, cause in (("0", "1 to 64"), ("4,65", "1 to 64"), ("four", "'four'"),
                              ("", "8 lanes"), ("4,,2", "lacks a number"), ("1 " * 9, "8 lanes")):
            self.assert_refused(cause, "daemon", "--receive-contexts", option)

    def test_static_rate(self):
        self.start_daemon()
        for rate, is_direct in ("2.5", False), ("100", True):
            self.run_pair(f"ib_read_bw -n 1000 -s 64 --rate_limit={rate} --rate_limit_type=HW")
            self.assertEqual(self.status()["closed"]["direct"]["messages"] > 0, is_direct)
