# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""softhca doctor, on a machine with one fault at a time. tests/package/debian has the module."""

import json
import re
import shutil
from pathlib import Path

import harness
from trees import LAST_RELEASE, output

SYSTEM = Path(re.search(r"libibverbs\.so\.1 => (\S+)",
                        output("ldd", shutil.which("ibv_devices")))[1]).resolve()


class Doctor(harness.Case):
    def examine(self, problem=None, **env):
        """Only the subject that is named may have advice."""
        findings = json.loads(self.call("doctor", "--json", env=env,
                                        status=1 if problem else 0).stdout)
        self.assertEqual([subject for subject in findings if findings[subject]["advice"]],
                         [problem] if problem else [])
        return {subject: f"{finding['state']}: {finding['detail']}"
                for subject, finding in findings.items()}

    def test_healthy(self):
        self.drop_privileges()
        found = self.examine()
        release = SYSTEM.name.split(".")[4]
        self.assertRegex(found["libibverbs"], rf"^supported: /.*libibverbs.* v{release}$")
        self.assertRegex(found["hosted"], "^works: .*softhca0")
        self.assertRegex(found["driver"], "^hosted: .*softhca run")
        self.assertRegex(found["memory"], "^mapped")
        lines = self.call("doctor").stdout.splitlines()
        self.assertEqual([line.split(None, 1) for line in lines], list(map(list, found.items())))

    def test_under_run(self):
        self.assertIn("every program", self.inside(self.softhca, "doctor"))

    def test_copying_on_request(self):
        self.assertRegex(self.examine(SOFTHCA_MEMORY="copy")["memory"], "^copied: .*SOFTHCA_MEMORY")

    def test_copying_for_a_limit(self):
        self.prefix = ["prlimit", f"--fsize={1 << 40}:unlimited"]
        self.assertRegex(self.examine()["memory"], "^copied: .*ulimit -f")

    def test_bad_variable(self):
        self.assertRegex(self.examine("hosted", SOFTHCA_MEMORY="fast")["hosted"],
                         "^broken: SOFTHCA_MEMORY must be")

    def test_open_fabric_with_an_odd_name(self):
        fabric = self.scratch / "f\033[2J\udcff"
        fabric.mkdir()
        fabric.chmod(0o777)
        self.env["SOFTHCA_FABRIC"] = str(fabric)
        self.assertRegex(self.examine("hosted")["hosted"], "^broken: cannot use the fabric")
        text = self.call("doctor", status=1).stdout
        self.assertIn("to do: ", text)
        self.assertNotIn("\033", text)

    def test_unsupported_libibverbs(self):
        newer = shutil.copy(SYSTEM, self.scratch / f"libibverbs.so.1.18.{LAST_RELEASE + 1}.0")
        (self.scratch / "libibverbs.so.1").symlink_to(newer)
        found = self.examine("libibverbs", LD_LIBRARY_PATH=str(self.scratch))
        self.assertRegex(found["libibverbs"], f"^unsupported: {self.scratch}.* v{LAST_RELEASE + 1}")
        self.assertRegex(found["driver"], "^none")

    def test_unloadable_libibverbs(self):
        (self.scratch / "libibverbs.so.1").touch()
        found = self.examine("libibverbs", LD_LIBRARY_PATH=str(self.scratch))
        self.assertRegex(found["libibverbs"], "^missing: .*too short")

    def test_each_missing_library_is_named(self):
        self.move_tree("tree")
        output("patchelf", "--add-needed", "libone.so.1", "--add-needed", "libtwo.so.2",
               self.scratch / "tree/lib/softhca/softhcad")
        self.assertCountEqual(re.findall(r"lib\S+", self.examine("hosted")["hosted"]),
                              ["libone.so.1", "libtwo.so.2"])

    def test_missing_daemon(self):
        self.move_tree("tree")
        (self.scratch / "tree/lib/softhca/softhcad").unlink()
        self.assertRegex(self.examine("hosted")["hosted"], "^broken: .*softhcad: No such file")

    def test_missing_provider(self):
        self.move_tree("tree")
        (self.scratch / "tree/lib/softhca/libsofthca-provider.so").unlink()
        self.assertRegex(self.examine("hosted")["hosted"], "^broken: .*finds no softhca device")
