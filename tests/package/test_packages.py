# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What "./dev package" has built, unpacked and not installed."""

import os
import re

import trees
from harness import TREE
from trees import FIRST_RELEASE, LAST_RELEASE, SOURCE, VERSION, output

PACKAGES = TREE / "packages"


def one(pattern):
    path, = PACKAGES.glob(pattern)
    return path


class Debs(trees.Tree):
    def test_lintian(self):
        output("lintian", "--fail-on", "error,warning", one("*.changes"))

    def test_dependencies(self):
        provider, command = (output("dpkg-deb", "--field", one(f"{name}_*.deb"), "Depends")
                             for name in ("softhca-provider", "softhca"))
        self.assertIn(f"libibverbs1 (>= {FIRST_RELEASE})", provider)
        self.assertIn(f"libibverbs1 (<< {LAST_RELEASE + 1}~)", provider)
        self.assertNotRegex(provider + command, "dkms|linux-")

    def test_contents(self):
        for package in PACKAGES.glob("*.deb"):
            output("dpkg-deb", "--extract", package, self.scratch / "root")
        self.check_package(self.scratch / "root")


class Rpms(trees.Tree):
    def test_rpmlint(self):
        report = output("rpmlint", "--config", SOURCE / "redhat/rpmlint.toml",
                        *PACKAGES.glob("*.rpm"))
        self.assertRegex(report, "4 packages .* 0 errors, 0 warnings")

    def test_dependencies(self):
        needs = output("rpm", "--query", "--requires", "--package", one("*-provider-*.rpm"))
        self.assertCountEqual(re.findall(r"^libibverbs\(.*\) (.*)", needs, re.MULTILINE),
                              [f">= {FIRST_RELEASE}", f"< {LAST_RELEASE + 1}"])

    def test_contents(self):
        root = self.scratch / "root"
        root.mkdir()
        for package in set(PACKAGES.glob("*.rpm")) - {one("*.src.rpm")}:
            output("sh", "-c", 'rpm2cpio "$0" | cpio -id', package, cwd=root, umask=0o022)
        self.check_package(root)
        self.assertEqual(self.libraries, root / "usr/lib64/softhca")
        for name in ("usr/lib64/libibverbs/libsofthca-rdmav34.so",
                     "usr/share/man/man1/softhca.1.gz",
                     "etc/libibverbs.d/softhca.driver", f"usr/src/softhca-{VERSION}/dkms.conf"):
            self.assertTrue((root / name).is_file(), name)


class Tarball(trees.Tree):
    def test_contents(self):
        output("tar", "-xf", one("*-linux-*.tar.gz"), cwd=self.scratch)
        tree = next(self.scratch.iterdir()).rename(self.scratch / "moved here")
        self.check_package(tree)
        binaries = [self.softhca, *(path for path in self.libraries.rglob("*") if path.is_file())]
        minors = re.findall(r"Name: GLIBC_2\.(\d+)", output("readelf", "-V", *binaries))
        self.assertLessEqual(max(map(int, minors)), 35)


class Sources(trees.Tree):
    def build(self, source):
        build, tree = source / "my build", self.scratch / "my tools"
        output("cmake", "-S", source, "-B", build, "-DBUILD_TESTING=OFF",
               f"-DCMAKE_INSTALL_PREFIX={tree}")
        output("cmake", "--build", build, "--parallel", str(os.cpu_count()))
        output("cmake", "--install", build, umask=0o022)
        output("rm", "-rf", source)
        self.use(tree)
        self.check_traffic()

    def test_clone(self):
        output("git", "clone", SOURCE.as_uri(), self.scratch / "a clone")
        self.build(self.scratch / "a clone")

    def test_archive(self):
        output("tar", "-xf", one(f"softhca-{VERSION}.tar.gz"), cwd=self.scratch)
        self.build((self.scratch / f"softhca-{VERSION}").rename(self.scratch / "an archive"))
