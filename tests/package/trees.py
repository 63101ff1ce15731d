# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What must hold of any installed tree."""

import os
import re
import subprocess
from pathlib import Path

import harness
import test_stock

SOURCE = Path(__file__).resolve().parents[2]
VERSION = ".".join(re.findall(r"_VERSION_\w+ (\d+)", (SOURCE / "util/version.h").read_text()))
FIRST_RELEASE, LAST_RELEASE = map(int, re.findall(
    r"#define SHCA_\w+_RELEASE (\d+)",
    (SOURCE / "providers/softhca/rdma-core/layouts.h").read_text()))


def output(*command, **options):
    result = subprocess.run(command, text=True, capture_output=True, **options,
                            env={**os.environ, "LC_ALL": "C.UTF-8"})
    if result.returncode:
        raise AssertionError(f"{command} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def symbols(path, kind):
    lines = output("nm", "--dynamic", f"--{kind}-only", path).splitlines()
    return {line.split()[-1].partition("@")[0] for line in lines}


def needed(path):
    return set(re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "--dynamic", path)))


def libc_symbols():
    return symbols(re.search(r"libc\.so\.6 => (\S+)", output("ldd", "/bin/sh"))[1], "defined")


class Tree(test_stock.Pairs):
    def use(self, tree):
        """Goes on with the command in the tree, and without root."""
        self.softhca, = tree.glob("**/bin/softhca")
        self.libraries = next(tree.rglob("softhcad")).parent
        self.prefix = harness.as_unprivileged()
        if self.prefix:
            os.chown(self.scratch, harness.NOBODY, harness.NOBODY)

    def check_traffic(self):
        self.assertEqual(self.call("--version").stdout, f"softhca {VERSION}\n")
        self.call("doctor")
        self.assertIn("Usage: softhca capture", self.call("capture", "--help").stdout)
        _, report = self.run_pair("ib_write_bw", "-n", "20")
        self.assertRegex(report, r"\n 65536 +20 ")

    def check_exports(self):
        def exports(name):
            return symbols(self.libraries / f"libsofthca-{name}.so", "defined")

        self.assertEqual(exports("provider"), {"shca_register_provider"})
        self.assertEqual(exports("rdmav34") | exports("rdmav25"), set())
        self.assertIn("ioctl", exports("preload"))
        self.assertNotIn("__rseq_offset",
                         symbols(self.libraries / "libsofthca-provider.so", "undefined"),
                         "glibc 2.34 lacks it")
        strangers = {name for name in exports("preload") - libc_symbols()
                     if not re.fullmatch(r"__\w+san_default_\w+", name)}
        self.assertEqual(strangers, {"shca_hosted_mmap"})
        self.assertEqual({each for each in needed(self.softhca) if "ld-linux" not in each},
                         {"libc.so.6", "libjansson.so.4"}, "the tarball brings only Jansson")
        for name in ("provider", "preload"):
            libraries = needed(self.libraries / f"libsofthca-{name}.so")
            self.assertEqual({each for each in libraries if "ld-linux" not in each}, {"libc.so.6"})

    def binaries(self, *more):
        names = ("softhcad", "softhca-capture", "libsofthca-provider.so", "libsofthca-preload.so",
                 "softhca-finding", "softhca-standby", *more)
        return [self.softhca, *(self.libraries / name for name in names)]

    def check_linking(self):
        for path in self.binaries("libsofthca-filter.so",
                                  "libsofthca-rdmav34.so", "libsofthca-rdmav25.so"):
            with self.subTest(path.name):
                headers = output("readelf", "--wide", "--segments", "--dynamic", path)
                for pattern in ("type is DYN", "GNU_RELRO", "BIND_NOW", r"GNU_STACK .* RW +0x"):
                    self.assertRegex(headers, pattern)
                self.assertNotIn("TEXTREL", headers)
                for search_path in re.findall(r"PATH\).*\[(.*)\]", headers):
                    for directory in search_path.split(":"):
                        self.assertRegex(directory, r"^\$ORIGIN/")

    def check_package(self, tree):
        """A package is also compiled with the distribution's flags."""
        self.use(tree)
        self.check_exports()
        self.check_linking()
        for path in self.binaries():
            imports = symbols(path, "undefined")
            self.assertIn("__stack_chk_fail", imports, path)
            self.assertTrue(any(name.endswith("printf_chk") for name in imports), path)
        self.check_traffic()
