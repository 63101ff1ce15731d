# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The ways in which programs find the device."""

import re

from harness import DEVICE, Case, python

UVERBS = "/dev/infiniband/uverbs0"


class Discovery(Case):
    def test_ls_and_cat(self) -> None:
        self.assertEqual(self.inside("ls", "/sys/class/infiniband/"),
                         "softhca0\n")
        self.assertEqual(self.inside("cat", f"{DEVICE}/ports/1/state"),
                         "4: ACTIVE\n")
        self.assertRegex(self.inside("ls", "-l", "/dev/infiniband"),
                         r"\ncrw-rw-rw- .* 231, 192 .* uverbs0\n$")

    def test_shell(self) -> None:
        script = (f"test -c {UVERBS} && cd {DEVICE} && "
                  "cat device/modalias /sys/class/infiniband/*/node_type")
        self.assertEqual(self.inside("sh", "-c", script),
                         "platform:softhca\n1: CA\n")

    def test_glob_keeps_public_names(self) -> None:
        output = self.inside(*python("""
import ctypes
found = (ctypes.c_size_t * 16)()
print(ctypes.CDLL(None).glob(b'/sys/class/infiniband/*/ports/?', 0, 0, found))
print(found[0], ctypes.c_char_p.from_address(found[1]).value.decode())
"""))
        self.assertEqual(output, f"0\n1 {DEVICE}/ports/1\n")

    def test_sysfs_and_verbs_agree(self) -> None:
        verbs = self.inside("ibv_devinfo", "-v")
        guid = self.inside("cat", f"{DEVICE}/node_guid").strip()
        lid = int(self.inside("cat", f"{DEVICE}/ports/1/lid"), 16)
        self.assertRegex(verbs, rf"node_guid:\s+{guid}\n")
        self.assertRegex(verbs, rf"port_lid:\s+{lid}\n")
        self.assertRegex(verbs, rf"GID\[ +0\]:\s+fe80:[0:]+{guid}\n")
        self.assertIn(guid.replace(":", ""), self.inside("ibstat"))

    def test_diagnostics(self) -> None:
        self.assertIn("State: Active", self.inside("ibstat"))
        self.assertTrue(re.search(r"rate:\s+\d+ Gb/sec",
                                  self.inside("ibstatus")))

    def test_only_what_the_node_has_is_there(self) -> None:
        for layer, path in (("infiniband", "/dev/infiniband/umad1"),
                            ("infiniband", "/dev/infiniband/uverbs1"),
                            ("ethernet", "/dev/infiniband/umad0"),
                            ("ethernet", "/sys/class/infiniband_mad")):
            with self.subTest(path):
                result = self.call("run", "--link-layer", layer, "cat", path, status=1)
                self.assertIn("No such file", result.stderr)
