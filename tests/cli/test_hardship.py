# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A fabric that cannot be used says why, and leftovers do not stop one."""

import errno
import socket
import struct

from harness import STATE, Case, wait_for


class Leftovers(Case):
    def setUp(self):
        super().setUp()
        self.fabric.mkdir(0o700)
        self.state = self.fabric / STATE

    def bind(self):
        self.state.mkdir()
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        listener.setblocking(False)
        listener.bind(str(self.state / "socket"))
        return listener

    def assert_starts_afresh(self):
        self.assertFalse(self.status()["running"])
        self.assertIn("PORT_ACTIVE", self.inside("ibv_devinfo"))

    def test_stale_socket(self):
        self.bind().close()
        self.assert_starts_afresh()

    def test_something_else_in_the_sockets_place(self):
        (self.state / "socket/deeper").mkdir(parents=True)
        self.assert_starts_afresh()

    def test_link_in_place_of_the_daemons_directory(self):
        elsewhere = self.scratch / "elsewhere"
        elsewhere.mkdir()
        (elsewhere / "precious").touch()
        self.state.symlink_to(elsewhere)
        result = self.call("run", "ibv_devinfo", status=None)
        self.state.unlink()
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(f"{self.fabric}: its {STATE} is not a directory",
                      result.stderr)
        self.assertEqual(list(elsewhere.iterdir()), [elsewhere / "precious"])

    def test_daemon_of_another_version(self):
        """The greeting has one form in all versions; the test answers it."""
        why = "its daemon is of another version, 99.0"
        answer = struct.pack("i256s", -errno.EPROTO, why.encode())
        library = ["run", "--private", "env", f"SOFTHCA_FABRIC={self.fabric}",
                   "ibv_devinfo"]
        with self.bind() as listener:
            listener.listen()
            for arguments in (["status"], ["run", "ibv_devinfo"], library):
                process = self.start([self.softhca, *arguments])
                self.answer_until_it_ends(listener, process, answer)
                result = self.finish(process, status=None)
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(f"{self.fabric}: {why}", result.stderr)
        self.assert_starts_afresh()

    def answer_until_it_ends(self, listener, process, answer):
        def has_ended():
            try:
                with listener.accept()[0] as connection:
                    connection.recv(1 << 16)
                    connection.send(answer)
            except BlockingIOError:
                pass
            return process.poll() is not None

        wait_for(has_ended, "the command to give up")


class Shortages(Case):
    def test_full_disk(self):
        """It lacks inodes or blocks, at one step or another, and is
        left empty."""
        script = """
            mount -t tmpfs -o "$1" none disk || exit
            "$0" run --fabric disk/fabric ibv_devinfo && exit
            while [ -e disk/fabric ]; do sleep 0.01; done"""
        (self.scratch / "disk").mkdir()
        for option in [*(f"nr_inodes={n}" for n in (*range(1, 9), 30)),
                       "size=4k", "size=64k"]:
            with self.subTest(option):
                result = self.finish(self.start(
                    ["unshare", "--map-root-user", "--mount", "sh", "-c",
                     script, self.softhca, option]))
                self.assertRegex(result.stderr,
                                 "disk/fabric: .*No space left on device")
                self.assertEqual(result.stdout, "")

    def test_each_limit_on_descriptors(self):
        """The daemon inherits the limit. The loader alone needs 4."""
        for limit in range(4, 100):
            result = self.finish(self.start(
                ["prlimit", f"--nofile={limit}", self.softhca, "run",
                 "ibv_devinfo"]), status=None)
            if result.returncode == 0:
                break
            self.assertRegex(result.stderr,
                             "softhca: .*(open files|file descriptors)")
            self.wait_until_idle()
        self.assertIn("PORT_ACTIVE", result.stdout)
