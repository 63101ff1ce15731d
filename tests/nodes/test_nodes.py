# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Nodes, their adapters and their numbers."""

import errno
import json
import re
import signal
import struct

from cluster import Case
from harness import DEVICE, connect, daemon_pid, has_ended, wait_for

IDENTITY = f"cat {DEVICE}/node_guid {DEVICE}/ports/1/lid"
DESCRIPTIONS = "sh -c 'cat /sys/class/infiniband/*/node_desc'"
RECORD = ".softhca-lids"
# Each pair of names leads to one block of LIDs, or to one GUID.
SAME_LID = ("n0", "n6142")
SAME_GUID = ("doryxvwn", "kixhkqte")


class Views(Case):
    def test_default_node(self):
        expected = "0253:4800:0000:0001\n0x1"
        self.hold("--node", "a")
        self.assertEqual(self.inside(*IDENTITY.split()).strip(), expected)
        self.assertEqual(self.on("default", IDENTITY), expected)
        self.assertEqual(self.on("default", DESCRIPTIONS), "softhca0")

    def test_each_sees_only_its_own(self):
        self.hold("--node", "a")
        self.hold("--node", "b")
        seen = set()
        for node in ("a", "b"):
            guid, lid = self.on(node, IDENTITY).split()
            seen |= {guid, lid}
            info = self.on(node, "ibv_devinfo")
            self.assertEqual(re.findall(r"hca_id:\s+(\S+)", info), ["softhca0"])
            self.assertRegex(info, rf"(?s)node_guid:\s+{guid}.*port_lid:\s+{int(lid, 16)}\n")
            self.assertIn(f"Base lid: {int(lid, 16)}\n", self.on(node, "ibstat"))
            self.assertEqual(self.on(node, DESCRIPTIONS), f"{node} softhca0")
        self.assertEqual(len(seen), 4)
        self.assertEqual(self.on("a", f"realpath {DEVICE}/device"),
                         "/sys/devices/pci5348:00/5348:00:00.0")

    def test_adapters_are_listed_in_order(self):
        for first, names in [("softhca0", [f"softhca{i}" for i in range(8)]),
                             ("mlx5_09", ["mlx5_09", "mlx5_10", "mlx5_11"])]:
            node = f"a --device-name {first} --adapters {len(names)}"
            info = self.on(node, "ibv_devinfo")
            self.assertEqual(re.findall(r"hca_id:\s+(\S+)", info), names)
            for field in ("node_guid", "port_lid"):
                values = re.findall(rf"{field}:\s+(\S+)", info)
                self.assertEqual(len(set(values)), len(names))
            self.assertEqual(
                self.on(node, "sh -c 'cat /sys/class/infiniband/*/node_guid'").split(),
                re.findall(r"node_guid:\s+(\S+)", info))

    def test_device_name_is_the_nodes_own(self):
        self.hold("--node", "a")
        self.assertEqual(self.on("b --device-name mlx5_0", DESCRIPTIONS), "b mlx5_0")
        self.assertIn("on the node a is softhca0 (infiniband), not mlx5_0",
                      self.refusal("--node", "a", "--device-name", "mlx5_0"))

    def test_link_layer_is_the_fabrics(self):
        self.hold("--node", "a", "--link-layer", "ethernet")
        self.assertIn("its link layer is ethernet, not infiniband",
                      self.refusal("--node", "b"))

    def test_node_in_use_keeps_its_shape(self):
        self.start_daemon()
        holder = self.hold("--node", "a", "--address", "10.0.0.1,10.0.1.1")
        self.assertEqual(self.on("a", DESCRIPTIONS), "a softhca0\na softhca1")
        self.assertIn("its node a has 2 adapters, not 3",
                      self.refusal("--node", "a", "--adapters", "3"))
        self.assertIn("its node a has other addresses",
                      self.refusal("--node", "a", "--address", "10.0.0.1"))
        self.assertIn("the address 10.0.1.1 belongs to its node a",
                      self.refusal("--node", "b", "--address", "10.0.1.1/16"))
        self.finish(holder)
        self.assertEqual(self.on("b --address 10.0.1.1", DESCRIPTIONS), "b softhca0")
        self.assertEqual(self.on("a", DESCRIPTIONS), "a softhca0")
        self.assertEqual(len(self.on("a --adapters 3", DESCRIPTIONS).splitlines()), 3)

    def test_variables(self):
        variables = json.loads(self.call(
            "env", "--json", "--node", "a", "--adapters", "2").stdout)
        shown = self.finish(self.start(["sh", "-c", "cat /sys/class/infiniband/*/node_desc"],
                                       **variables))
        self.assertEqual(shown.stdout, "a softhca0\na softhca1\n")

    def test_addresses_stay_with_their_node(self):
        self.hold("--node", "a", "--address", "10.0.0.1,10.0.1.1")
        outer = "a --address 10.0.0.1 --address 10.0.1.1"
        self.assertEqual(self.on(outer, f"{self.softhca} run {DESCRIPTIONS}"),
                         "a softhca0\na softhca1")
        self.assertEqual(self.on(outer, f"{self.softhca} run --node b {DESCRIPTIONS}"),
                         "b softhca0")

    def test_patterns(self):
        for variable in ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"):
            self.assertEqual(self.on("r%r.x", f"env {variable}=12 {DESCRIPTIONS}"),
                             "r12.x softhca0")
        self.assertEqual(self.on("r%r", DESCRIPTIONS), "softhca0")


class Options(Case):
    def test_bad_values(self):
        for options, reason in [
            (["--node", "x" * 44], "at most 43"),
            (["--node", ""], "needs a value"),
            *((["--node", name], "letter or digit")
              for name in ("..", "a/b", "a b", "-a", "a%s", "%", "\x1b[0m", 'a"', "é")),
            *((["--adapters", count], "from 1 to 8")
              for count in ("0", "9", "-1", "two", "2x", "1.5", str(2**64 + 1))),
            (["--adapters", "2", "--device-name", "hca"], "ends in a number"),
            (["--adapters", "2", "--device-name", "x" * 18 + "9"], "ends in a number"),
            *((["--address", ip], "must be like")
              for ip in ("10.0.0", "10.0.0.256", "host", "::ffff:10.0.0.1", "/8", "1" * 99)),
            *((["--address", ip], "prefix length")
              for ip in ("10.0.0.1/33", "10.0.0.1/", "10.0.0.1/0", "fd00::1/129")),
            *((["--address", ip], "other than a wildcard")
              for ip in ("0.0.0.0", "127.0.0.2", "239.1.1.1", "::", "::1", "fe80::1")),
            (["--address", "10.0.0.1,10.0.0.1/8"], "different address"),
            (["--address", "10.0.0.1,10.0.0.2", "--adapters", "1"], "one address for each"),
            (["--address", ",".join(f"10.0.0.{i}" for i in range(1, 10))], "at most 8"),
            (["--address", "1" * 999], "at most 8"),
        ]:
            with self.subTest(options):
                error = self.refusal(*options)
                self.assertRegex(error, f"^softhca: {options[0]} .*{reason}")
                self.assertNotIn("\x1b", error)

    def test_bad_variables(self):
        for name in ("SOFTHCA_NODE", "SOFTHCA_ADAPTERS", "SOFTHCA_ADDRESSES"):
            self.assertIn(name, self.call("env", env={name: "../x"}, status=125).stderr)
            self.assertIn(name, self.call("run", "env", f"{name}=../x", "ls", DEVICE,
                                          status=2).stderr)

    def test_as_people_type_them(self):
        self.hold("--node", "a", "--address", "10.0.0.1", "--address", "fd00::1")
        self.call("run", "--node=a", "--adapters", " 02 ",
                  "--address", "10.0.0.1/24, FD00:0::1/64,", "true")

    def test_longest_names(self):
        node, device = "n" * 43, "d" * 19
        self.assertEqual(
            self.on(f"{node} --device-name {device} --link-layer ethernet", DESCRIPTIONS),
            f"{node} {device}")

    def test_daemon_checks_names_too(self):
        self.hold()
        with connect(self.fabric) as connection:
            def greet(data):
                connection.send(bytes(4) + data)
                reply = connection.recv(1024)
                return -struct.unpack_from("i", reply)[0], reply[4:]

            version = greet(bytes(256))[1].partition(b"version, ")[2].partition(b";")[0]
            for node, adapters, addresses, error in [
                    (b"../a", 1, 0, errno.EINVAL), (b"a" * 44, 1, 0, errno.EINVAL),
                    (b"a", 9, 0, errno.EINVAL), (b"a", 0, 9, errno.EINVAL),
                    (b"a", 8, 0, errno.ENONET)]:
                identity = struct.pack("256s20s12s44sII188x", version, b"softhca0",
                                       b"infiniband", node, adapters, addresses)
                self.assertEqual(greet(identity)[0], error)


class Numbers(Case):
    def identities(self, *nodes):
        """Each call has a daemon of its own."""
        daemon = self.start_daemon()
        result = {node: self.on(node, IDENTITY).split() for node in nodes}
        daemon.terminate()
        self.finish(daemon)
        return result

    def test_follow_from_the_name(self):
        first = self.identities("a", "server", "client")
        self.assertEqual(self.identities("client", "other", "server", "a"),
                         {**first, **self.identities("other")})
        self.assertEqual(first["a"], ["0253:48c3:4586:e851", "0x2eb9"])
        self.assertFalse(self.fabric.exists())

    def test_outlast_a_killed_daemon(self):
        daemon = self.start_daemon()
        before = self.on("a", IDENTITY)
        daemon.kill()
        self.finish(daemon, -signal.SIGKILL)
        self.assertEqual(self.on("a", IDENTITY), before)

    def test_rivals_for_a_lid_are_recorded(self):
        first = self.identities(*SAME_LID)
        lids = {node: int(lid, 16) for node, (_, lid) in first.items()}
        self.assertEqual(lids["n6142"], lids["n0"] + 8)
        self.assertEqual(json.loads((self.fabric / RECORD).read_text()),
                         {"version": 1, "lids": lids})
        later = self.identities("n1", *reversed(SAME_LID))
        self.assertEqual(int(later.pop("n1")[1], 16), lids["n0"] + 16)
        self.assertEqual(later, first)

    def test_bad_record_is_kept_and_named(self):
        self.start_daemon()
        self.on("b", "true")
        taken = int(self.on("b", IDENTITY).split()[1], 16)
        for text, reason in [
                ('{"version": 2, "nodes": []}', "has version 2, not 1"),
                ('{"version": 1, "lids": {"a": 10}}', "is damaged"),
                ('{"version": 1, "lids": {"a": 49153}}', "is damaged"),
                ('{"version": 1, "lids": []}', "is damaged"),
                ('{"version": 1, "li', "is damaged"),
                (f'{{"version": 1, "lids": {{"a": {taken}}}}}',
                 "gives the node a the LID of the node b")]:
            (self.fabric / RECORD).write_text(text)
            self.assertIn(f"its file {RECORD} {reason}", self.refusal("--node", "a"))
            self.assertEqual((self.fabric / RECORD).read_text(), text)
        self.assertIn("PORT_ACTIVE", self.inside("ibv_devinfo"))

    def test_rivals_for_a_guid_are_refused(self):
        self.hold("--node", SAME_GUID[0])
        self.assertIn("give the same GUID", self.refusal("--node", SAME_GUID[1]))


class Foreground(Case):
    def test_ends_cleanly(self):
        for number in (signal.SIGTERM, signal.SIGINT):
            daemon = self.start_daemon()
            self.hold("--node", "a")
            daemon.send_signal(number)
            self.assertEqual(self.finish(daemon).stderr, "")
            self.assertFalse(self.fabric.exists())

    def test_outlives_its_nodes(self):
        daemon = self.start_daemon()
        self.on("a", IDENTITY)
        # By the time that a daemon on demand has left, this one would have too.
        holder = self.hold("--fabric", "other")
        other = daemon_pid(self.scratch / "other")
        self.finish(holder)
        wait_for(lambda: has_ended(other), "the other daemon to leave")
        self.assertIn("give --link-layer infiniband", self.refusal("--link-layer", "ethernet"))
        self.assertEqual(daemon_pid(self.fabric), daemon.pid)

    def test_link_layer(self):
        self.start_daemon("--link-layer", "ethernet")
        self.assertEqual(self.on("a --link-layer ethernet", f"cat {DEVICE}/ports/1/link_layer"),
                         "Ethernet")
        self.assertIn("--link-layer must be",
                      self.call("daemon", "--link-layer", "roce", status=125).stderr)

    def test_takes_over_only_from_an_idle_daemon(self):
        holder = self.hold("--node", "a")
        self.assertIn("programs on the node a use", self.call("daemon", status=125).stderr)
        with connect(self.fabric):
            self.finish(holder)
            daemon = self.start_daemon()
        self.assertEqual(daemon_pid(self.fabric), daemon.pid)
        self.assertIn("another 'softhca daemon'", self.call("daemon", status=125).stderr)

    def test_has_no_preload_library(self):
        daemon = self.await_daemon(self.start([self.softhca, "run", self.softhca, "daemon"]))
        with open(f"/proc/{daemon.pid}/maps") as maps:
            self.assertNotIn("preload", maps.read())
