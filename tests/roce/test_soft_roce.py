# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock programs between softhca and Linux's Soft-RoCE, each side as client and as server.

    this namespace                               the virtual machine
    softhca0 on tap0, 192.0.2.2, 2001:db8::2 --- rxe0 on eth0, 192.0.2.1, 2001:db8::1

The machine serves a shell on that link, since Python takes many seconds to start there.
"""

import itertools
import os
import re
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

import harness
from conversation import Local, converse, pace
from harness import TIMEOUT, TREE, wait_for

RUN = Path(__file__).resolve().parent.parent / "vm/run"
SHELL_PORT = 7000
SERVE_SHELL = f"""
mkfifo /dev/shm/done
/dev/tools/nc -ll -p {SHELL_PORT} -e /dev/tools/sh &
echo ready
read -r _ </dev/shm/done
"""
NETWORK = """
ip link set lo up
ip tuntap add dev tap0 mode tap
ip address add 192.0.2.2/24 dev tap0
ip address add 2001:db8::2/64 dev tap0 nodad
ip link set tap0 up
"""
PORTS = itertools.count(20000)


@dataclass
class End:
    device: str
    ipv4: str
    ipv6: str
    gids: dict[int, int]


OURS = End("softhca0", "192.0.2.2", "2001:db8::2", {4: 3, 6: 5})
THEIRS = End("rxe0", "192.0.2.1", "2001:db8::1", {4: 1, 6: 2})


class InMachine:
    def __init__(self, script):
        with socket.create_connection((THEIRS.ipv4, SHELL_PORT), TIMEOUT) as connection:
            connection.sendall(f"({script}) </dev/null 2>&1 & echo pid $!; wait $!; "
                               "printf '\\n%d' $?; exit\n".encode())
            self.stream = connection.makefile(errors="replace")
        self.output = ""
        while not (pid := re.search(r"pid (\d+)\n", self.output)):
            self.output += next(self.stream)
        self.pid, self.output = pid[1], self.output.replace(pid[0], "")

    def listens(self):
        """Only the machine's shell listens besides."""
        tables = InMachine("PATH=$PATH:/usr/sbin; rdma resource show cm_id; cat /proc/net/tcp*")
        return bool(re.search(rf"state LISTEN|:(?!{SHELL_PORT:04X})\w{{4}} [0:]+ 0A ",
                              tables.result()[1]))

    def pauses(self):
        """It is emulated, and so gives its server time enough."""
        return False

    def result(self):
        with self.stream:
            output, _, status = (self.output + self.stream.read()).rpartition("\n")
        return int(status), output

    def has_ended(self):
        return InMachine(f"kill -0 {self.pid}").result()[0] != 0

    def kill(self):
        InMachine(f"kill -9 {self.pid}").result()


class Quick(harness.Case):
    def setUp(self):
        super().setUp()
        subprocess.run(["sh", "-ec", NETWORK], env=self.env, check=True)
        cache = {name: os.environ[name] for name in ("HOME", "XDG_CACHE_HOME")
                 if name in os.environ}
        self.machine = self.start(
            ["env", "-u", "LD_PRELOAD", RUN, "--build", TREE, "--kernel", os.environ["KERNEL"],
             "--no-module", "--no-debug", "--tap", "tap0", "--rxe",
             "--", "/dev/tools/sh", "-c", SERVE_SHELL],
            **cache)
        if self.machine.stdout.readline() != "ready\n":
            self.fail(self.finish(self.machine, None))
        self.env["SOFTHCA_ROCE"] = "tap0"
        self.hold()
        wait_for(self.shell_answers, "the machine's shell")

    @staticmethod
    def shell_answers():
        try:
            return InMachine("true").result() == (0, "")
        except ConnectionRefusedError:
            return False

    def tearDown(self):
        with socket.create_connection((THEIRS.ipv4, SHELL_PORT), TIMEOUT) as connection:
            connection.sendall(b"echo >/dev/shm/done\n")
            self.finish(self.machine)

    def launch(self, end, line):
        if end is OURS:
            return Local(self, self.start([self.softhca, "run", *line.split()]))
        return InMachine(f"exec {line}")

    def converse(self, server, client, family, line):
        """Set-up over TCP is always on IPv4."""
        port = next(PORTS)
        uses_cm = re.search("^rping|^u[cd]| -R", line)
        address = server.ipv6 if family == 6 and uses_cm else server.ipv4

        def words(end):
            # To udaddy, -p is a port space.
            full = line if line.startswith("udaddy") else f"{line} -p {port}"
            return full.format(device=end.device, gid=end.gids[family])

        if line.startswith("rping"):
            serving, calling = f"-s -a {address}", f"-c -a {address}"
        elif line.startswith("u"):
            serving, calling = f"-b {address}", f"-s {address}"
        else:
            serving, calling = "", address

        output = "".join(converse(self.launch(server, f"{words(server)} {serving}"),
                                  lambda: self.launch(client, f"{words(client)} {calling}")))
        self.assertNotRegex(output, "invalid data|mismatch")
        return output

    def both_ways(self, family, line, expected):
        for server, client in (OURS, THEIRS), (THEIRS, OURS):
            with self.subTest(line, family=family, server=server.device):
                self.assertRegex(self.converse(server, client, family, line), expected)

    def pingpongs(self, family, kinds, count=20):
        for kind in kinds:
            options = {"ud": "-s 1000", "srq": "-q 2 -r 40"}.get(kind, "-s 5000")
            self.both_ways(
                family, f"ibv_{kind}_pingpong -d {{device}} -g {{gid}} -c -e -n {count} {options}",
                f"(?s)GID {'::ffff:192' if family == 4 else '2001:db8'}.*{count} iters in")

    def perftest(self, family, programs, count=20):
        for program in programs:
            gid = "" if " -R" in program else "-x {gid}"
            # Each side asks for the other's limit, and Soft-RoCE's is 128.
            reads = "-o 16" if re.match("ib_(read|atomic)", program) else ""
            self.both_ways(family, f"{program} -d {{device}} {gid} {reads} -F -n {count}",
                           rf"\n \d+ +{count} ")

    def rping(self, family):
        self.both_ways(family, "rping -C 5 -S 3000 -V -v", "ping data: rdma-ping-4: EFGHIJ")

    def assert_all_understood(self):
        [adapter] = self.status()["nodes"][0]["adapters"]
        self.assertGreater(adapter["roce"]["cm"]["received"], 0)
        self.assertEqual(adapter["roce"]["cm"]["malformed"], 0)

    def test_programs(self):
        self.pingpongs(4, ["rc", "uc", "ud", "srq"])
        self.perftest(4, ["ib_send_bw", "ib_write_bw", "ib_read_bw", "ib_atomic_bw"])
        self.rping(4)
        self.pingpongs(6, ["rc", "ud"])
        self.rping(6)
        self.assert_all_understood()


class Long(Quick):
    def test_programs(self):
        for family in 4, 6:
            self.pingpongs(family, ["rc", "uc", "ud", "srq"], 500)
            self.perftest(family, [f"ib_{verb}_{kind}" for kind in ("bw", "lat")
                                   for verb in ("send", "write", "read", "atomic")], 200)
            self.rping(family)
            self.both_ways(family, "ucmatose -C 5", "data transfers complete")
            self.both_ways(family, "udaddy -C 5", "data transfers complete")
        pace(self)
        self.perftest(4, ["ib_write_bw -R", "ib_read_bw -R", "ib_send_lat -R -c UD",
                          "ib_atomic_bw -A CMP_AND_SWAP"])
        self.call("link", "default", "--loss", "2%")
        self.pingpongs(4, ["rc"], 200)
        self.perftest(4, ["ib_write_bw", "ib_read_bw", "ib_send_bw", "ib_atomic_bw"])
        self.assert_all_understood()
