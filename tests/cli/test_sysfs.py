# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The adapter's PCI parent, and the tree as each language sees it."""

from pathlib import Path

from harness import DEVICE, TREE, Argument, Case, as_root, python

READERS = Path(__file__).resolve().with_name("readers")
PARENT = "/sys/devices/pci5348:00/5348:00:00.0"
REAL = f"{PARENT}/infiniband/softhca0"
FILES = ["class", "config", "current_link_speed", "current_link_width",
         "device", "driver", "infiniband", "infiniband_verbs", "irq",
         "local_cpulist", "local_cpus", "max_link_speed", "max_link_width",
         "modalias", "net", "numa_node", "resource", "revision", "subsystem",
         "subsystem_device", "subsystem_vendor", "uevent", "vendor"]


def listing(directory: str, ours: str) -> dict[str, list[str]]:
    machines = [entry.name for entry in Path(directory).glob("*")]
    return {directory: [directory, *sorted([*machines, ours])]}


# For each path: its real name, and then its first line or its entries.
EXPECTED = {
    "/sys/class/infiniband": ["/sys/class/infiniband", "softhca0"],
    f"{DEVICE}/node_type": [f"{REAL}/node_type", "1: CA"],
    f"{DEVICE}/ports": [f"{REAL}/ports", "1"],
    f"{DEVICE}/device": [PARENT, *FILES],
    f"{DEVICE}/../..": [PARENT, *FILES],
    f"{DEVICE}/device/net": [f"{PARENT}/net", "lo"],
    f"{DEVICE}/device/numa_node": [f"{PARENT}/numa_node", "0"],
    f"{DEVICE}/device/driver": ["/sys/bus/pci/drivers/softhca",
                                "5348:00:00.0"],
    f"{PARENT}/modalias": [f"{PARENT}/modalias", "platform:softhca"],
    "/sys/bus/pci/devices/5348:00:00.0/vendor": [f"{PARENT}/vendor", "0x5348"],
    "/sys/class/infiniband_verbs/uverbs0/device/infiniband":
        [f"{PARENT}/infiniband", "softhca0"],
    "/sys/class/pci_bus/5348:00/../../5348:00:00.0": [PARENT, *FILES],
    **listing("/sys/bus/pci/devices", "5348:00:00.0"),
    **listing("/sys/class/pci_bus", "5348:00"),
    **listing("/sys/devices", "pci5348:00"),
}


class Sysfs(Case):
    def setUp(self) -> None:
        super().setUp()
        self.prefix = [*as_root(), "unshare", "--net"]

    def check(self, *reader: Argument) -> None:
        self.assertEqual(
            self.inside(*reader, *EXPECTED).splitlines(),
            [line for lines in EXPECTED.values() for line in lines])

    def test_c(self) -> None:
        for link_layer in ("infiniband", "ethernet"):
            self.env["SOFTHCA_LINK_LAYER"] = link_layer
            self.check(TREE / "tests/cli/test-sysfs-reader")

    def test_cpp(self) -> None:
        self.finish(self.start(["g++", "-std=c++17", "-o", "reader",
                                READERS / "reader.cpp"]))
        self.check("./reader")

    def test_java(self) -> None:
        self.check("java", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
                   READERS / "Reader.java")

    def test_python(self) -> None:
        self.check(*python("""
import pathlib, sys
for path in map(pathlib.Path, sys.argv[1:]):
    print(path.resolve(strict=True))
    if path.is_dir():
        print(*sorted(entry.name for entry in path.iterdir()), sep="\\n")
    else:
        print(path.read_text(), end="")
"""))

    def test_shell(self) -> None:
        self.check("sh", "-ec", """for path; do
            realpath -e "$path"
            if [ -d "$path" ]; then ls "$path/"; else cat "$path"; fi
        done""", "sh")

    def test_listing_through_a_descriptor(self) -> None:
        self.assertEqual(self.inside(*python("""
import os
devices = os.open("bus/pci/devices", os.O_RDONLY, dir_fd=os.open("/sys", 0))
assert os.listdir(devices) == os.listdir(devices)
for name in os.listdir(devices):
    vendor = open(os.open(f"{name}/vendor", os.O_RDONLY, dir_fd=devices)).read()
    if vendor == "0x5348\\n":
        print(name)
""")), "5348:00:00.0\n")

    def test_glob(self) -> None:
        self.assertEqual(self.inside(*python("""
from ctypes import CDLL, POINTER, c_char_p, c_size_t, cast
for pattern in b"/sys/devices/pci*/*/infiniband/*", b"/sys/*/pci/dev*/53*":
    found = (c_size_t * 16)()
    assert CDLL(None).glob(pattern, 0, None, found) == 0
    print(*map(bytes.decode, cast(found[1], POINTER(c_char_p))[:found[0]]))
""")), f"{REAL}\n/sys/bus/pci/devices/5348:00:00.0\n")

    def test_find_goes_in_and_comes_back(self) -> None:
        self.assertEqual(
            self.inside("find", "/sys/devices", "!", "-readable", "-prune", "-o",
                        "-name", "softhca0", "-print"), f"{REAL}\n")

    def test_hwloc(self) -> None:
        """It reads the listing itself, or has libpciaccess read it."""
        for components in ("-pci", "-linux:pci"):
            self.env["HWLOC_COMPONENTS"] = components
            self.assertRegex(self.inside("lstopo-no-graphics"),
                             r'PCI 5348:00:00.0 \(InfiniBand\)\n'
                             r' +OpenFabrics "softhca0"')

    def test_lspci(self) -> None:
        self.assertEqual(self.inside("lspci", "-n", "-d", "5348:"),
                         "5348:00:00.0 0207: 5348:0000\n")

    def test_machine_without_pci(self) -> None:
        self.prefix += ["--mount", "sh", "-ec", """
            mount -t tmpfs none /sys/bus
            exec "$@" """, "sh"]
        self.assertEqual(self.inside("ls", "/sys/bus/pci/devices"),
                         "5348:00:00.0\n")

    def test_interface_has_an_address(self) -> None:
        self.prefix += ["sh", "-ec", """
            ip link add bare type veth peer name used
            ip link set bare up
            ip link set used up
            ip address add 192.0.2.1/24 dev used
            exec "$@" """, "sh"]
        self.assertEqual(self.inside("ls", f"{DEVICE}/device/net/"), "used\n")

    def test_empty_gid_is_no_source(self) -> None:
        self.assertEqual(self.inside("cat", f"{DEVICE}/ports/1/gids/7"),
                         ":".join(["0000"] * 8) + "\n")
        self.inside(*python("""
import unittest
from pyverbs.addr import AH, AHAttr, GlobalRoute
from pyverbs.device import Context
from pyverbs.pd import PD
context = Context(name="softhca0")
def handle(index):
    route = GlobalRoute(dgid=context.query_gid(1, 0), sgid_index=index)
    AH(PD(context), attr=AHAttr(gr=route, is_global=1, port_num=1, dlid=1))
handle(0)
unittest.TestCase().assertRaisesRegex(Exception, "Invalid argument", handle, 7)
"""))
