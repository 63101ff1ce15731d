# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""softhca status, and the counters in sysfs."""

import json

import harness
from harness import DEVICE, TREE, wait_for

STUCK = TREE / "tests/cli/test-stuck"
PORT = f"{DEVICE}/ports/1"
ROLES = ("starved", "starving", "idle", "lost", "unconnected", "failed")


class Stuck(harness.Case):
    def start_stuck(self, *options, name="stuck"):
        process = self.start([self.softhca, "run", *options, STUCK, name])
        self.qpn = dict(zip(ROLES, map(int, self.read_line(process).split())))
        wait_for(lambda: self.qp("starved")["waits_for"] and self.qp("lost")["waits_for"],
                 "the driver to take the queues")
        return process

    def context(self, role):
        return next(context for context in self.status()["contexts"]
                    if context["queue_pairs"][0]["qpn"] == self.qpn[role])

    def qp(self, role):
        return self.context(role)["queue_pairs"][0]

    def make_traffic(self, process):
        process.stdin.write("\n")
        process.stdin.flush()
        self.assertEqual(self.read_line(process), "done")


class Status(Stuck):
    def test_what_each_qp_waits_for(self):
        process = self.start_stuck("--node", "a")
        self.assertEqual([(self.qp(role)["state"], self.qp(role)["waits_for"]) for role in ROLES],
                         [("RTS", "receive"), ("RTS", None), ("RTS", "message"), ("RTS", "ack"),
                          ("RESET", "connection"), ("ERR", None)])
        self.assertEqual(self.qp("starved")["peer"], {
            "qpn": self.qpn["starving"], "state": "RTS", "pid": process.pid, "node": "a",
            "adapter": "softhca0"})
        self.assertEqual(self.qp("lost")["peer"], {"qpn": 0xabcdef})
        self.assertIsNone(self.qp("unconnected")["peer"])

        self.assertEqual(self.qp("starved")["send_queue"]["depth"], 3)
        self.assertEqual(self.qp("idle")["receive_queue"]["depth"], 3)
        self.assertEqual(self.context("idle")["completion_queues"][0]["depth"], 2)
        self.assertEqual(self.context("idle")["served"], {"messages": 2, "bytes": 16})

        text = self.call("status").stdout
        self.assertIn(f"pid {process.pid} (stuck) on a/softhca0\n", text)
        self.assertIn(f"  QP {self.qpn['starved']:#x}: RC, RTS, to QP {self.qpn['starving']:#x} "
                      f"(RTS) of pid {process.pid} on a; sends 3/64, receives 0/64\n"
                      "    waits for its peer to post a receive\n", text)
        self.assertIn("to QP 0xabcdef, which does not exist", text)
        self.assertIn("    req_remote_access_errors: 1\n", text)
        self.assertRegex(text, r"recent errors\n(.*\n)*.*IBV_WC_REM_ACCESS_ERR")

    def test_dropped_mads_are_counted(self):
        self.hold()
        self.assertEqual(self.status()["subnet"], {"managers": [], "dropped_mads": 0})
        self.assertEqual(self.status()["nodes"][0]["adapters"][0]["switch_port"], 1)
        self.call("run", "sh", "-c", "! /usr/sbin/smpquery -t 10 -D nodeinfo 0,1,99")
        dropped = self.status()["subnet"]["dropped_mads"]
        self.assertGreater(dropped, 0)
        self.assertIn(f"dropped MADs: {dropped}\n", self.call("status").stdout)

    def test_nodes(self):
        self.hold("--node", "a", "--adapters", "2")
        self.hold("--node", "b")
        shown = [(node["name"], adapter["name"], adapter["guid"], adapter["lid"], adapter["state"])
                 for node in self.status()["nodes"] for adapter in node["adapters"]]

        def in_sysfs(node, name):
            device = f"/sys/class/infiniband/{name}"
            guid, lid = self.call("run", "--node", node, "cat", f"{device}/node_guid",
                                  f"{device}/ports/1/lid").stdout.split()
            return node, name, guid.replace(":", ""), int(lid, 16), "active"

        self.assertEqual(shown, [in_sysfs("a", "softhca0"), in_sysfs("a", "softhca1"),
                                 in_sysfs("b", "softhca0")])

    def test_a_process_name_stays_text(self):
        # The kernel cuts it after the first byte of the last character.
        self.start_stuck(name='\033[2J"\n%sééééé')
        self.assertEqual(self.context("idle")["name"], '\033[2J"\n%sééé')
        self.assertIn('(\\x1b[2J"\\x0a%sééé) on', self.call("status").stdout)

    def test_watching_gives_rates(self):
        process = self.start_stuck()
        watcher = self.start([self.softhca, "status", "--json", "--watch", "100ms"])

        def next_traffic():
            return json.loads(watcher.stdout.readline())["nodes"][0]["adapters"][0]["sent"]

        before = next_traffic()
        self.assertNotIn("per_second", before)
        self.assertEqual(next_traffic()["per_second"], {"packets": 0, "bytes": 0})
        self.make_traffic(process)
        while (after := next_traffic())["bytes"] == before["bytes"]:
            self.assertEqual(after["per_second"]["bytes"], 0)
        self.assertGreater(after["per_second"]["bytes"], after["per_second"]["packets"])

        text = self.start([self.softhca, "status", "--watch=0.1"])
        wait_for(lambda: " packets/s, " in text.stdout.readline(), "a rate")

    def test_a_bad_interval(self):
        for interval in ("1ms", "soon"):
            self.assertIn(f"'{interval}'", self.call("status", "--watch", interval,
                                                     status=125).stderr)


class Counters(Stuck):
    def read(self, *names):
        return [int(value) for value in
                self.inside("cat", *(f"{PORT}/{name}" for name in names)).split()]

    def traffic(self):
        return self.read("counters/port_xmit_packets", "counters/port_xmit_data",
                         "counters/port_rcv_packets", "counters/port_rcv_data")

    def test_traffic_is_counted_and_outlasts_its_process(self):
        self.hold()
        process = self.start_stuck()
        before = self.traffic()
        self.make_traffic(process)
        # Two packets for each WRITE, and the READ's request and response.
        packets = 100 * 2 + 2
        words = (100 * 8192 + 4096 + packets * 24) // 4
        after = self.traffic()
        self.assertEqual([a - b for a, b in zip(after, before)], [packets, words] * 2)
        self.finish(process)
        self.assertEqual(self.traffic(), after)

    def test_errors(self):
        self.start_stuck()
        self.assertEqual(self.read("hw_counters/req_cqe_error",
                                   "hw_counters/req_remote_access_errors",
                                   "hw_counters/resp_remote_access_errors",
                                   "hw_counters/req_transport_retries_exceeded",
                                   "counters/link_downed"), [1, 1, 1, 0, 0])
        self.assertGreater(self.read("hw_counters/out_of_buffer")[0], 0)

    def test_a_reader_inside_the_directory_sees_growth(self):
        process = self.start_stuck()
        reader = self.start([self.softhca, "run", "sh", "-c", f"""
            cd {PORT}/counters && read -r first <port_xmit_packets && echo ready || exit
            while [ $(cat port_xmit_packets) = $first ]; do sleep 0.05; done"""])
        self.assertEqual(self.read_line(reader), "ready")
        self.make_traffic(process)
        self.finish(reader)
