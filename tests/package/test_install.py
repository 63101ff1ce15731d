# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""cmake --install."""

import os

import trees
from harness import TREE
from trees import output


class Install(trees.Tree):
    def install(self, prefix, destination=""):
        output("env", f"DESTDIR={destination}", "cmake", "--install", TREE, "--prefix", prefix,
               umask=0o022)

    def test_a_tree_works_after_a_move(self):
        self.install(self.scratch / "my tools")
        moved = (self.scratch / "my tools").rename(self.scratch / "other place")
        self.use(moved)
        self.check_traffic()
        self.assertIn(str(moved), self.inside("grep", "preload", "/proc/self/maps"))

    def test_a_link_to_the_command_works(self):
        self.install(self.scratch / "opt")
        self.use(self.scratch / "opt")
        (self.scratch / "softhca").symlink_to(self.softhca)
        self.softhca = self.scratch / "softhca"
        self.assertIn("softhca0", self.inside("ibv_devices"))

    def test_everything_goes_under_destdir_and_the_prefix(self):
        stage, prefix = self.scratch / "the stage", self.scratch / "prefix"
        self.install(prefix, stage)
        self.assertFalse(prefix.exists())
        tree = stage / prefix.relative_to("/")
        for path in stage.rglob("*"):
            self.assertTrue(path.is_dir() or path.resolve(strict=True).is_relative_to(tree), path)
            self.assertFalse(path.is_symlink() and os.readlink(path).startswith("/"), path)
        for name in ("etc/libibverbs.d/softhca.driver", "share/man/man1/softhca.1",
                     "share/man/man7/softhca.7", "share/bash-completion/completions/softhca",
                     "share/doc/softhca/COPYING", f"src/softhca-{trees.VERSION}/dkms.conf"):
            self.assertTrue((tree / name).is_file(), name)

    def test_libibverbs_can_load_the_provider_from_its_own_directory(self):
        self.install(self.scratch / "tree")
        self.use(self.scratch / "tree")
        plugin = self.libraries.parent / "libibverbs/libsofthca"
        self.assertIn("softhca0", self.inside("env", f"RDMAV_DRIVERS={plugin}", "ibv_devices"))

    def test_exports_and_linking(self):
        self.install(self.scratch / "tree")
        self.use(self.scratch / "tree")
        self.check_exports()
        self.check_linking()
