# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""How --roce follows its interface, and when it is refused.

This runs as root of a network namespace of its own, whose interfaces lead only to each other.
"""

import json
import re
import socket
import subprocess

import harness
from conversation import Local, converse
import puppet
from harness import DEVICE, wait_for

ADDRESS = "192.0.2.1"
MAC = "02:00:00:00:00:01"
LINK_LOCAL = "fe80::ff:fe00:1"
GID_CHANGE, PORT_ERROR, PORT_ACTIVE = "GID table change", "port error", "port active"


def ip(*lines):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(lines), text=True, check=True)


def setUpModule():
    assert not subprocess.check_output(["ip", "link", "show", "up"]), "not a new namespace"


class Case(harness.Case):
    def setUp(self):
        super().setUp()
        self.create()
        self.addCleanup(ip, "link delete far")

    @staticmethod
    def create():
        ip(f"link add near address {MAC} type veth peer name far",
           "link set near addrgenmode none", f"address add {ADDRESS}/24 dev near",
           "address add 198.51.100.1/24 dev far", "link set near up", "link set far up")

    @staticmethod
    def listening():
        rows = subprocess.check_output(["ss", "-Hnul", "sport = 4791"], text=True).splitlines()
        return {re.sub(r"[][]|(%\w+)?]?:4791", "", row.split()[3]) for row in rows}

    def watch(self):
        return puppet.Puppet(self.start(
            [self.softhca, "run", "--roce", "near", puppet.PROGRAM, "events"]))

    def port(self):
        return self.call("run", "--roce", "near", "ibv_devinfo", "-v").stdout

    def gids(self):
        return {int(index): gid for index, gid in
                re.findall(r"GID\[ *(\d+)\]:\s+(\S+), RoCE v2", self.port())}


class Following(Case):
    def test_addresses(self):
        program = self.watch()
        self.assertEqual(self.gids(), {1: LINK_LOCAL, 3: f"::ffff:{ADDRESS}"})
        self.assertEqual(self.listening(), {ADDRESS})

        ip("address add 2001:db8::1/64 dev near nodad")
        program.expect(GID_CHANGE)
        self.assertEqual(self.listening(), {ADDRESS, "2001:db8::1"})
        ip(f"address delete {ADDRESS}/24 dev near")
        program.expect(GID_CHANGE)
        self.assertEqual(self.listening(), {"2001:db8::1"})
        ip(f"address add {LINK_LOCAL}/64 dev near nodad")
        wait_for(lambda: self.listening() == {"2001:db8::1", LINK_LOCAL}, "the link-local socket")
        self.assertEqual(self.gids(), {1: LINK_LOCAL, 5: "2001:db8::1"})

    def test_sysfs_names_the_interface(self):
        ip("address flush dev near")
        self.assertEqual(self.call(
            "run", "--roce", "near", "sh", "-c",
            f"ls {DEVICE}/device/net; cat {DEVICE}/ports/1/gid_attrs/ndevs/1").stdout,
            "near\nnear\n")

    def test_mtu(self):
        self.watch()
        for mtu, active in (1500, 1024), (9000, 4096), (4191, 2048), (4192, 4096), (352, 256):
            ip(f"link set near mtu {mtu}")
            wait_for(lambda: re.search(rf"active_mtu:\s+{active} ", self.port()), f"MTU {active}")

    def test_port_state(self):
        program = self.watch()
        for down, up in (("link set far down", "link set far up"),
                         ("link set near down", "link set near up"),
                         ("link set near mtu 351", "link set near mtu 1500")):
            ip(down)
            program.skip_to(PORT_ERROR)
            self.assertIn("PORT_DOWN", self.port())
            ip(up)
            program.skip_to(PORT_ACTIVE)
            self.assertIn("PORT_ACTIVE", self.port())

    def test_interface_comes_back(self):
        program = self.watch()
        ip("link delete near")
        program.skip_to(PORT_ERROR)
        wait_for(lambda: not self.listening(), "the socket to close")
        self.create()
        program.skip_to(PORT_ACTIVE)
        self.assertEqual(self.listening(), {ADDRESS})

    def test_listens_only_while_asked(self):
        self.hold("--link-layer", "ethernet", "--node", "other")
        self.assertEqual(self.listening(), set())
        ip("link set far down")
        program = self.watch()
        self.assertEqual(self.listening(), {ADDRESS})
        self.finish(program.process)
        wait_for(lambda: not self.listening(), "the socket to close")
        self.assertRegex(self.call("run", "--link-layer", "ethernet", "ibv_devinfo").stdout,
                         r"(?s)PORT_ACTIVE.*active_mtu:\s+4096")

    def test_later_address_is_taken(self):
        program = self.watch()
        with socket.socket(type=socket.SOCK_DGRAM) as taken:
            taken.setsockopt(socket.SOL_IP, 15, True)  # IP_FREEBIND
            taken.bind(("192.0.2.9", 4791))
            ip("address add 192.0.2.9/24 dev near")
            program.expect(GID_CHANGE)
            self.assertRegex(self.call("status").stdout,
                             rf"RoCEv2 on near, MTU 1024\n +GID 3, {ADDRESS}: listening\n"
                             r" +GID 5, 192.0.2.9: Address already in use\n")

    def test_own_fabric_keeps_the_direct_path(self):
        self.watch()
        for host, options in ((ADDRESS, ["--roce", "near"]), ("127.0.0.1", ["--roce", "near"]),
                              (ADDRESS, ["--link-layer", "ethernet", "--node", "other"])):
            server = self.start([self.softhca, "run", "--roce", "near", "rping", "-s", "-C", "50"])
            converse(Local(self, server), lambda: Local(self, self.start(
                [self.softhca, "run", *options, "rping", "-c", "-C", "50", "-V", "-a", host])))
        status = self.status()
        self.assertFalse(any(status["nodes"][0]["adapters"][0]["roce"]["cm"].values()))
        if "SOFTHCA_CHAOS" not in self.env:
            self.assertGreater(status["closed"]["direct"]["messages"], 0)


class Options(Case):
    def assert_refused(self, cause, *options):
        self.assertIn(cause, self.call("run", *options, "true", status=125).stderr)

    def variables(self, *options, **env):
        return json.loads(self.call("env", "--json", *options, env=env).stdout)

    def test_names_as_ip_shows_them(self):
        ip("link property add dev near altname enp0s31f6")
        for name in "near", "near@far", "near@far:", "enp0s31f6":
            variables = self.variables("--roce", name)
            self.assertEqual((variables["SOFTHCA_ROCE"], variables["SOFTHCA_LINK_LAYER"]),
                             ("near", "ethernet"))

    def test_inheritance(self):
        self.assertEqual(self.variables("--roce", "near", SOFTHCA_LINK_LAYER="infiniband",
                                        SOFTHCA_ADDRESSES="10.0.0.1")["SOFTHCA_ADDRESSES"], "")
        outer = self.variables("--roce", "near")
        inherited = {name: outer[name] for name in outer if name.startswith("SOFTHCA_")}
        self.assertEqual(self.variables(**inherited)["SOFTHCA_ROCE"], "near")
        self.assertEqual(self.variables("--node", "other", **inherited)["SOFTHCA_ROCE"], "")

    def test_bad_options(self):
        for name in "eth9", ADDRESS, "x" * 300:
            self.assert_refused(f"no interface '{name}' for --roce; it has lo, ", "--roce", name)
        self.assert_refused("--roce needs a value", "--roce", "")
        self.assert_refused("must be ethernet", "--roce", "near", "--link-layer", "infiniband")
        self.assert_refused("must be left out", "--roce", "near", "--address", "10.0.0.1")

    def test_variable_alone(self):
        result = self.call("run", "--link-layer", "ethernet", "env", "SOFTHCA_ROCE=eth9",
                           "ibv_devices", status=None)
        self.assertIn("finds no interface eth9", result.stderr)

    def test_port_is_taken(self):
        with socket.socket(type=socket.SOCK_DGRAM) as taken:
            taken.bind((ADDRESS, 4791))
            self.assert_refused(f"cannot listen on UDP port 4791 of {ADDRESS} (near): another",
                                "--roce", "near")
            self.assertIn("UDP port 4791", self.call("doctor", status=1,
                                                     env={"SOFTHCA_ROCE": "near"}).stdout)
        self.watch()
        self.assert_refused("cannot listen", "--roce", "near", "--private")
        self.assertRegex(self.call("doctor", env={"SOFTHCA_ROCE": "near"}).stdout,
                         "roce +ready.*\nhosted +works")

    def test_fabric_disagrees(self):
        self.watch()
        self.assert_refused("runs with --roce near", "--link-layer", "ethernet")
        self.assert_refused("runs with --roce near", "--roce", "far")
        self.assert_refused("its node default is on near", "--roce", "near", "--node", "other")
        self.hold("--link-layer", "ethernet", "--node", "plain")
        self.assert_refused("runs without --roce", "--roce", "far", "--node", "plain")
        self.hold("--roce", "far", "--node", "other")
        self.assertIn("198.51.100.1", self.listening())
        self.prefix = ["unshare", "--net"]
        self.assert_refused("its daemon is in another network namespace", "--roce", "lo")
        self.prefix = []
