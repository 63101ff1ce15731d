# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""debian/ and redhat/ repeat facts whose source is elsewhere."""

import re
import unittest

from trees import FIRST_RELEASE, LAST_RELEASE, SOURCE, VERSION, output

SPEC = (SOURCE / "redhat/softhca.spec").read_text()
CONTROL = (SOURCE / "debian/control").read_text()


class Metadata(unittest.TestCase):
    def test_version(self):
        self.assertTrue((SOURCE / "debian/changelog").read_text().startswith(
            f"softhca ({VERSION}) "))
        self.assertEqual(re.search(r"\nVersion: +(.*)", SPEC)[1], VERSION)

    def test_releases(self):
        self.assertIn(f"%global first_release {FIRST_RELEASE}\n", SPEC)
        self.assertIn(f"%global last_release {LAST_RELEASE}\n", SPEC)
        self.assertIn(f"libibverbs-dev (>= {FIRST_RELEASE})", CONTROL)

    def test_debian_build_dependencies(self):
        ours = output("bash", "-c", 'source "$0"; echo "${build_packages[@]}"',
                      SOURCE / "scripts/packages.sh").split()
        declared = re.findall(r"^ (\S+?)[ ,]", CONTROL.partition("\n\n")[0], re.MULTILINE)
        essential = {"gcc", "libc6-dev"}
        self.assertEqual(set(ours) - set(declared), essential)

    def test_rpm_build_dependencies(self):
        lists = [SOURCE / "CMakeLists.txt", *(path for part in ("drivers", "providers", "tools")
                                              for path in (SOURCE / part).rglob("CMakeLists.txt"))]
        modules = {module for path in lists for module in
                   re.findall(r"pkg_check_modules\(.* ([\w.-]+)[>=\d.]*\)", path.read_text())}
        self.assertEqual(set(re.findall(r"BuildRequires: +pkgconfig\((.*)\)", SPEC)), modules)
