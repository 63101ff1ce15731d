# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""--memlock as people type it, and what it says."""

import json

from harness import Case, as_root, python

REGISTER = """
import errno, sys
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError
pd = PD(Context(name="softhca0"))
try:
    MR(pd, int(sys.argv[1]), 0)
    print("registered")
except PyverbsRDMAError as error:
    print(errno.errorcode[error.error_code])
"""


class Memlock(Case):
    def limit(self, *options, **env):
        return json.loads(self.call("env", "--json", *options, env=env).stdout)["SOFTHCA_MEMLOCK"]

    def register(self, length, *options, **env):
        return self.call("run", *options, "--", *python(REGISTER), str(length), env=env)

    def test_spellings(self):
        for text in ["67108864", "64M", "64m", "64 MiB", "65536K", " 64M "]:
            self.assertEqual(self.limit("--memlock", text), "67108864", text)
        for text in ["unlimited", "Unlimited ", "infinity", "-1"]:
            self.assertEqual(self.limit(f"--memlock={text}"), "unlimited", text)

    def test_the_option_outranks_the_variable(self):
        self.assertEqual(self.limit(), "unlimited")
        self.assertEqual(self.limit(SOFTHCA_MEMLOCK=""), "unlimited")
        self.assertEqual(self.limit(SOFTHCA_MEMLOCK="1M"), "1048576")
        self.assertEqual(self.limit("--memlock", "unlimited", SOFTHCA_MEMLOCK="1M"), "unlimited")

    def test_wrong_sizes_are_named(self):
        for text, cause in [("lots", "'lots'"), ("", "--memlock"), ("-5M", "'-5M'"),
                            ("unlimited 4", "'unlimited 4'"), ("64", "write 64K")]:
            self.assertIn(cause, self.call("run", f"--memlock={text}", "true", status=125).stderr)
        result = self.call("run", "true", status=125, env={"SOFTHCA_MEMLOCK": "lots"})
        self.assertIn("SOFTHCA_MEMLOCK", result.stderr)

    def test_root_is_held_to_it(self):
        self.prefix = as_root()
        self.assertEqual(self.register(1 << 19, "--memlock", "1M").stdout, "registered\n")
        self.assertEqual(self.register(1 << 21, "--memlock", "1M").stdout, "ENOMEM\n")
        self.assertEqual(self.register(1 << 24).stdout, "registered\n")

    def test_zero_forbids_locking(self):
        self.assertEqual(self.register(1, "--memlock", "0").stdout, "EPERM\n")

    def test_a_variable_with_a_unit_is_not_ignored(self):
        result = self.call("run", "--", "env", "SOFTHCA_MEMLOCK=1M", *python(REGISTER), "1",
                           status=1)
        self.assertIn("SOFTHCA_MEMLOCK must be a number of bytes or unlimited", result.stderr)

    def test_the_refusal_is_explained(self):
        result = self.register(1 << 21, "--memlock", "1M", SOFTHCA_EXPLAIN="1")
        self.assertRegex(result.stderr, r"ibv_reg_mr.*ENOMEM.*needs 2\d{3} KiB of locked memory, "
                                        "and --memlock allows the process 1024 KiB")
