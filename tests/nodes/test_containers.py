# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Nodes that have nothing in common but the fabric's directory."""

import json
import os
import shutil
import signal
from pathlib import Path

from cluster import CALLER, LAST_PING, RPING, Case
from conversation import Local, converse
from harness import DEVICE, NOBODY, as_root, daemon_pid, wait_for

UNSHARE = ["unshare", "--pid", "--mount", "--net", "--uts", "--ipc", "--fork",
           "--mount-proc"]
# The fabric gets a path of the container's own, and the common one is hidden.
SETUP = """
hostname {name}.example
mount -t tmpfs -o mode=755 none volumes
mkdir volumes/{name}
mount --bind shared/fabric volumes/{name}
mount -t tmpfs none shared
echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
ip link set lo up
ip link add eth0 type veth peer name outside
ip link set eth0 up
ip link set outside up
for address in {addresses}; do ip address add $address dev eth0; done
export SOFTHCA_FABRIC=$PWD/volumes/{name} SOFTHCA_NODE=%h
"""
CALL = "softhca run ./caller"


class Containers(Case):
    def setUp(self):
        super().setUp()
        self.move_tree("tree")
        self.scratch.chmod(0o755)
        shutil.copy(CALLER, self.scratch / "caller")
        (self.scratch / "caller").chmod(0o755)
        self.fabric = self.scratch / "shared/fabric"
        self.fabric.mkdir(0o700, parents=True)
        (self.scratch / "volumes").mkdir()
        self.env["PATH"] += f":{self.softhca.parent}"
        self.env["SOFTHCA_FABRIC"] = str(self.fabric)

    def container(self, name, addresses, script):
        setup = SETUP.format(name=name, addresses=addresses)
        return self.start([*as_root(), *UNSHARE, "sh", "-ec", setup + script])

    def fabric_container(self, user=""):
        return self.await_daemon(self.container("fabric", "", f"exec {user} softhca daemon"))

    def listen(self, name, addresses, address="::"):
        listener = self.container(name, addresses, f"exec {CALL} listen {address} 7000")
        self.assertEqual(self.read_line(listener), "listening")
        return listener

    def reach(self, name, addresses, address):
        caller = self.container(name, addresses, f"exec {CALL} call {address} 7000")
        return self.finish(caller).stdout.strip()

    def ping(self, server_user="", client_user=""):
        def status():
            asker = self.start([*client_user.split(), "softhca", "status", "--json"])
            return json.loads(self.finish(asker).stdout)

        server = self.container(
            "server", "10.0.0.1/24", f"exec {server_user} softhca run {RPING} -s")
        for output in converse(
                Local(self, server, status, "server"),
                lambda: Local(self, self.container(
                    "client", "10.0.0.2/24",
                    f"exec {client_user} softhca run {RPING} -c -a 10.0.0.1"))):
            self.assertIn(LAST_PING, output)


class Namespaces(Containers):
    def test_data(self):
        for link_layer in ("infiniband", "ethernet"):
            self.env["SOFTHCA_LINK_LAYER"] = link_layer
            daemon = self.fabric_container()
            for mode in ("map", "copy"):
                with self.subTest(link_layer, mode=mode):
                    self.env["SOFTHCA_MEMORY"] = mode
                    before = self.sent_bytes()
                    self.ping()
                    self.assertGreaterEqual(self.sent_bytes() - before, 2 * 5 * 100)
            # It is process 1 of its namespace, which gets only the signals that it handles.
            os.kill(daemon_pid(self.fabric), signal.SIGTERM)
            self.finish(daemon)
            self.assertEqual(list(self.fabric.iterdir()), [])

    def test_each_is_found_by_its_addresses(self):
        self.fabric_container()
        self.listen("a", "10.0.0.1/24 10.5.0.1/24")
        self.listen("b", "10.0.0.2/24")
        for address, end in [("10.0.0.1", "a softhca0 10.0.0.1"),
                             ("10.0.0.2", "b softhca0 10.0.0.2"),
                             ("10.5.0.1", "a softhca0 10.5.0.1")]:
            self.assertEqual(self.reach("c", "10.0.0.3/24", address),
                             f"c softhca0 10.0.0.3 -> {end}")
        self.assertRegex(self.reach("c", "10.0.0.3/24", "127.0.0.1"), "-> nobody")
        self.assertRegex(self.reach("c", "10.0.0.1/24", "10.0.0.1"), "-> nobody")

    def test_ipv6(self):
        self.fabric_container()
        self.listen("a", "fd00::1/64 fe80::1/64")
        self.assertEqual(self.reach("b", "fd00::2/64", "fd00::1"),
                         "b softhca0 fd00::2 -> a softhca0 fd00::1")
        # The two interfaces have different indexes.
        self.assertRegex(self.reach("b", "", "fe80::1%outside"), "-> a softhca0 fe80::1%eth0")

    def test_addresses_are_followed(self):
        self.env["SOFTHCA_LINK_LAYER"] = "ethernet"
        self.fabric_container()
        server = self.container("a", "", f"""
            {CALL} listen :: 7000 &
            while read -r verb; do
                ip address $verb 10.0.0.1/24 dev eth0
                echo done
            done""")
        self.assertEqual(self.read_line(server), "listening")
        caller = self.container("b", "10.0.0.2/24", f"exec {CALL} wait 10.0.0.1 7000")
        self.assertEqual(self.read_line(caller), "resolving")

        def change(verb):
            print(verb, file=server.stdin, flush=True)
            self.assertEqual(self.read_line(server), "done")

        change("add")
        self.assertRegex(self.finish(caller).stdout, "-> a softhca0 10.0.0.1")
        self.assertIn("::ffff:10.0.0.1", self.on("a", "ibv_devinfo -v"))
        self.assertEqual(self.on("a", f"ls {DEVICE}/device/net"), "eth0")
        change("delete")
        self.assertRegex(self.reach("b", "10.0.0.2/24", "10.0.0.1"), "ADDR_ERROR")
        self.assertNotIn("::ffff:10.0.0.1", self.on("a", "ibv_devinfo -v"))

    def test_restart_with_another_address(self):
        self.fabric_container()
        descriptors = Path(f"/proc/{daemon_pid(self.fabric)}/fd")
        before = len(list(descriptors.iterdir()))
        for address in ("10.0.0.1", "10.0.0.7"):
            listener = self.listen("a", f"{address}/24")
            self.assertRegex(self.reach("b", "10.0.0.2/24", address), "-> a softhca0")
            self.end(listener)
            # A netlink socket would keep the namespace, and its interfaces, alive.
            wait_for(lambda: len(list(descriptors.iterdir())) <= before,
                     "the daemon to let go")

    def test_daemon_on_demand(self):
        listener = self.listen("a", "10.0.0.1/24")
        self.assertRegex(self.reach("b", "10.0.0.2/24", "10.0.0.1"), "-> a softhca0")
        self.end(listener)
        wait_for(lambda: not self.status()["running"], "it to die with its container")
        self.on("a", "ibv_devices")


class Users(Containers):
    """This runs as a root that has other users."""

    AS_OWNER = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"

    def setUp(self):
        super().setUp()
        os.chown(self.fabric, NOBODY, NOBODY)
        self.fabric_container(self.AS_OWNER)

    def test_root_is_refused(self):
        result = self.finish(self.container("a", "", "softhca run ibv_devices"), 125)
        self.assertIn("it belongs to another user", result.stderr)

    def test_root_of_a_user_namespace(self):
        self.ping(self.AS_OWNER, f"{self.AS_OWNER} unshare --map-root-user")

    def test_owner_with_capabilities(self):
        capable = f"{self.AS_OWNER} --inh-caps=+net_admin --ambient-caps=+net_admin"
        for mode in ("map", "copy"):
            self.env["SOFTHCA_MEMORY"] = mode
            self.ping(capable, self.AS_OWNER)
