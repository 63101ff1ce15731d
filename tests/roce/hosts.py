# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Two hosts, each a network and a mount namespace with a fabric of its own.

    a: eth0 ---------------------------------------- eth0 :b
       10.9.0.1, fd09::1                 10.9.0.2, fd09::2

With a relay, each eth0 leads to the test's own namespace instead, as to-a and
to-b. The tests run under "unshare --map-root-user --net", and need no root.
"""

import json
import os
from pathlib import Path

import harness
from harness import HOLD, wait_for

IPV4_GID = 3
IPV6_GID = 5
JUMBO = 9000

# Both hosts have their fabric at one path, so that a process can change hosts.
BOOT = """
mount --bind "$1" "$SOFTHCA_FABRIC"
echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
ip link set lo up
echo ready
read -r _
"""


class Host:
    def __init__(self, case, name, number):
        self.case = case
        self.name = name
        self.ipv4 = f"10.9.0.{number}"
        self.ipv6 = f"fd09::{number}"
        self.fabric = case.scratch / name
        self.fabric.mkdir(0o700)
        init = case.start(["unshare", "--net", "--mount", "sh", "-ec", BOOT, "sh", self.fabric])
        case.assertEqual(case.read_line(init), "ready")
        self.pid = init.pid

    def start(self, *command, **env):
        """Starts a command that has no adapter."""
        return self.case.start(["nsenter", f"--target={self.pid}", "--net", "--mount",
                                f"--wdns={self.case.scratch}", *command], **env)

    def shell(self, script):
        return self.case.finish(self.start("sh", "-ec", script)).stdout

    def softhca(self, *arguments):
        return self.case.finish(self.start(self.case.softhca, *arguments)).stdout

    def run(self, *command, options=(), **env):
        """Starts a command whose adapter is on eth0."""
        return self.start(self.case.softhca, "run", "--roce", "eth0", *options, "--", *command,
                          **env)

    def hold(self):
        """Keeps the daemon, with its counters and sockets, until the test ends."""
        process = self.run("sh", "-c", HOLD)
        self.case.assertEqual(self.case.read_line(process), "ready")
        return process

    def status(self):
        return json.loads(self.softhca("status", "--json"))

    def errors(self):
        return self.status()["nodes"][0]["adapters"][0]["errors"]

    def await_listener(self, port):
        def listens():
            tables = (Path(f"/proc/{self.pid}/net/{name}").read_text() for name in ["tcp", "tcp6"])
            rows = (line.split() for table in tables for line in table.splitlines()[1:])
            return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)

        wait_for(listens, f"a listener on {self.name}")

    def plug_in(self, mtu):
        self.shell(f"""ip address add {self.ipv4}/24 dev eth0
                       ip address add {self.ipv6}/64 dev eth0
                       ip link set eth0 mtu {mtu} up""")

    def await_carrier(self):
        wait_for(lambda: "state UP" in self.shell("ip link show eth0"), "the carrier")


class Case(harness.Case):
    def setUp(self):
        super().setUp()
        self.fabric.mkdir(0o700)
        self.a = Host(self, "a", 1)
        self.b = Host(self, "b", 2)

    def ip(self, *arguments):
        self.finish(self.start(["ip", *map(str, arguments)]))

    def bring_up(self, mtu):
        for host in self.a, self.b:
            host.plug_in(mtu)
        for host in self.a, self.b:
            host.await_carrier()

    def join(self, mtu=JUMBO):
        """Puts a cable between the hosts."""
        self.ip("link", "add", "eth0", "netns", self.a.pid, "type", "veth",
                "peer", "eth0", "netns", self.b.pid)
        self.bring_up(mtu)

    def join_by_relay(self, *options, mtu=JUMBO):
        """Puts relay.c between them, which gets single packets, and returns it."""
        for host in self.a, self.b:
            self.ip("link", "add", "eth0", "netns", host.pid, "gso_max_segs", 1, "type", "veth",
                    "peer", f"to-{host.name}")
            self.addCleanup(self.ip, "link", "delete", f"to-{host.name}")
            self.ip("link", "set", f"to-{host.name}", "mtu", mtu, "arp", "off", "up")
        relay = self.start([Path(os.environ["SOFTHCA_TREE"]) / "tests/roce/relay", "to-a", "to-b",
                            *map(str, options)])
        self.assertEqual(self.read_line(relay), "ready")
        self.bring_up(mtu)
        return relay

    def join_by_router(self):
        """Moves b to networks of its own, and routes between them and a's."""
        self.b.ipv4, self.b.ipv6 = "10.8.0.2", "fd08::2"
        router = Host(self, "router", 254)
        for host in self.a, self.b:
            self.ip("link", "add", "eth0", "netns", host.pid, "type", "veth",
                    "peer", f"to-{host.name}", "netns", router.pid)
            router.shell(f"ip link set to-{host.name} up")
        self.bring_up(1500)
        for host in self.a, self.b:
            ipv4, ipv6 = host.ipv4[:-1] + "254", host.ipv6[:-1] + "254"
            router.shell(f"""ip address add {ipv4}/24 dev to-{host.name}
                             ip address add {ipv6}/64 dev to-{host.name}""")
            host.shell(f"ip route add default via {ipv4}; ip route add default via {ipv6}")
        router.shell("""echo 1 >/proc/sys/net/ipv4/ip_forward
                        echo 1 >/proc/sys/net/ipv6/conf/all/forwarding""")

    def serve_and_call(self, port, *command, options=()):
        """Runs a server on b, and on a its client, which takes an address last."""
        server = self.b.run(*command, options=options)
        self.b.await_listener(port)
        client = self.a.run(*command, self.b.ipv4, options=options)
        return self.finish(client), self.finish(server)
