# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""OpenSM brings the subnet up, follows its links, and comes and goes under traffic."""

import os
import re
import signal

import managed
from harness import wait_for
from managed import fields

NODES = 64
ENDLESS = "ibv_rc_pingpong -e -n 2000000000"


class OpenSM(managed.Case):
    def states(self):
        return [adapter["state"] for node in self.status()["nodes"] for adapter in node["adapters"]]

    def managers(self):
        return self.status()["subnet"]["managers"]

    def test_two_nodes(self):
        self.add_nodes("a", "b")
        self.assertEqual(self.managers(), [])
        manager = self.start_opensm()
        self.assertEqual(self.states(), ["active"] * 2)
        self.assertEqual(int(self.sysfs("b", "sm_lid"), 16), self.lid("a"))
        self.assertEqual(self.managers(), [{
            "node": "a", "adapter": "softhca0", "lid": self.lid("a"), "ports": 2,
            "pid": manager.process.pid, "name": "opensm"}])
        self.assertIn(f"subnet manager: pid {manager.process.pid} (opensm) on a/softhca0, LID "
                      f"{self.lid('a')}, in charge of 2 ports\n", self.call("status").stdout)
        self.assertEqual(manager.errors(), [])

        manager.process.terminate()
        self.finish(manager.process)
        self.assertEqual(self.managers(), [])
        self.add_nodes("c")
        self.run_pair("ibv_rc_pingpong -e -n 10", "c")

    def test_many_nodes(self):
        self.add_nodes("a", *(f"n{i}" for i in range(1, NODES)))
        manager = self.start_opensm()
        self.assertEqual(self.states(), ["active"] * NODES)
        self.assertEqual(self.managers()[0]["ports"], NODES)
        self.assertEqual(self.tool("saquery -p").count("PathRecord dump"), (NODES + 1) ** 2)
        self.run_pair("ibv_rc_pingpong -e -n 10", f"n{NODES - 1}")
        self.assertEqual(manager.errors(), [])

    def test_links_and_nodes_come_and_go(self):
        """With no periodic sweep, only the switch's traps can tell it."""
        self.add_nodes("a", "b")
        manager = self.start_opensm(options="--sweep 0 -D 3")
        self.links("b", "down")
        manager.wait_for_log(f"Removed port with GUID:{self.guid('b')}")
        self.assertEqual(self.sysfs("b", "state"), "1: DOWN")

        manager.process.send_signal(signal.SIGSTOP)
        os.waitpid(manager.process.pid, os.WUNTRACED)
        self.links("b", "up")
        self.add_nodes("c")
        self.assertEqual(self.states(), ["active", "init", "init"])
        self.assertEqual(self.sysfs("b", "state"), "2: INIT")
        self.assertIn("PORT_INIT", self.tool("ibv_devinfo", "c"))
        manager.process.send_signal(signal.SIGCONT)
        wait_for(lambda: self.states() == ["active"] * 3, "the ports to be activated")
        for node in "bc":
            self.run_pair("ibv_rc_pingpong -e -n 10", node)

    def test_traffic_stays_direct_and_survives_restarts(self):
        def by_driver():
            return [context["driver"]["messages"] for context in self.status()["contexts"]]

        pair = self.start_pair(ENDLESS)
        self.wait_for_traffic("direct")
        manager = self.start_opensm()
        self.wait_for_traffic("direct")
        before = by_driver()
        for _ in range(2):
            manager.sweep()
            self.wait_for_traffic("direct")
        self.assertEqual(by_driver(), before)

        manager.kill()
        self.wait_for_traffic("direct")
        manager = self.start_opensm()
        self.wait_for_traffic("direct")
        self.assertEqual([process.poll() for process in pair], [None, None])
        self.assertEqual(manager.errors(), [])

    def test_standby_takes_over(self):
        def master():
            return re.findall(r"sm guid (\w+),.* SMINFO_MASTER", self.tool("sminfo", "c", None))

        self.add_nodes("a", "b", "c")
        first = self.start_opensm("a", "--priority 9")
        second = self.launch_opensm(
            "b", config="sminfo_polling_timeout 200\npolling_retry_number 3")
        second.wait_for_log("Entering STANDBY state")
        self.assertEqual([int(guid, 16) for guid in master()], [int(self.guid("a"), 16)])
        self.assertEqual([entry["ports"] for entry in self.managers()], [3, 0])

        first.kill()
        second.wait_for_log(managed.SWEEP_ENDED)
        self.assertEqual([int(guid, 16) for guid in master()], [int(self.guid("b"), 16)])
        self.assertEqual(int(fields(self.tool("ibstat", "c"))["SM lid"]), self.lid("b"))
        self.run_pair("ibv_rc_pingpong -e -n 10", "c")
