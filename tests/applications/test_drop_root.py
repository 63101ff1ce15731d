# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A program that gives up root after it starts, and checks its data."""

import os

import harness
from harness import wait_for


class DropRoot(harness.Case):
    def setUp(self) -> None:
        super().setUp()
        self.move_tree("tree")
        # The fabric is made by whichever user first looks at the device.
        self.scratch.chmod(0o1777)
        self.prefix = ["unshare", "--net"]
        if os.geteuid() != 0:
            self.prefix += ["--map-root-user", "--map-auto"]

    def check(self, case: str, modes: tuple[str, ...] = ("map", "copy")) -> None:
        for mode in modes:
            with self.subTest(mode):
                result = self.call("run", "--memory", mode, "--",
                                   os.environ["DROP_ROOT_PROGRAM"],
                                   env={"TEST_FILTER": case})
                self.assertIn(f"OK ] {case}", result.stdout)
                wait_for(lambda: not self.fabric.exists(), "the fabric to go")

    def test_before_opening(self) -> None:
        self.check("drops_before_opening")

    def test_after_opening(self) -> None:
        self.check("drops_after_opening")

    def test_not_dumpable_before_opening(self) -> None:
        self.check("hides_before_opening")

    def test_is_handed_nothing_of_roots(self) -> None:
        self.check("is_handed_nothing_of_roots")

    def test_gives_back_roots_memory(self) -> None:
        self.check("gives_back_roots_memory", modes=("copy",))
