# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Fabric directories, and the life of their daemons."""

import fcntl
import os
import select
import shutil
import signal
import socket
import time
from pathlib import Path

from harness import (DEVICE, HOLD, STATE, TIMEOUT, Argument, Case,
                     daemon_pid, has_ended, process_status, python, wait_for)


class Directory(Case):
    def assert_refused(self, path: Argument, why: str) -> None:
        """Checks the command, and the library when it is on its own."""
        result = self.call("run", "--fabric", path, "true", status=125)
        self.assertIn(f"{path}: {why}", result.stderr)
        result = self.call("run", "env", f"SOFTHCA_FABRIC={path}", "ls",
                           DEVICE, status=2)
        self.assertIn(f"softhca: cannot use the fabric {path}", result.stderr)

    def test_refuses_unsafe_directories(self) -> None:
        for name, mode in (("open", 0o755), ("safe", 0o700)):
            (self.scratch / name).mkdir()
            (self.scratch / name).chmod(mode)
        (self.scratch / "link").symlink_to("safe")
        (self.scratch / "file").touch()
        self.assert_refused(self.scratch / "open", "its mode must be 0700")
        self.assert_refused(self.scratch / "link", "it is a symbolic link")
        self.assert_refused(self.scratch / "file", "it is not a directory")
        self.assert_refused(self.scratch / "a/b", "its parent does not exist")
        self.call("run", "--fabric", "link/", "true", status=125)

    def test_refuses_another_users_directory(self) -> None:
        self.drop_privileges()
        self.assert_refused("/usr", "it belongs to another user")

    def test_long_relative_path(self) -> None:
        parent = Path(*["d" * 200] * 5)
        (self.scratch / parent).mkdir(parents=True)
        result = self.call("run", "--fabric", parent / "f", "sh", "-c",
                           "cd / && ibv_devinfo")
        self.assertIn("PORT_ACTIVE", result.stdout)

    def test_users_directory_is_left_as_it_was(self) -> None:
        self.fabric.mkdir(0o700)
        names = ["dev", "socket", "sys"]
        for name in names:
            (self.fabric / name).write_text(name)
        self.inside("ibv_devinfo")
        self.wait_until_idle()
        self.assertEqual(
            sorted(path.read_text() for path in self.fabric.iterdir()), names)

    def test_empty_directory_of_the_user_stays(self) -> None:
        self.fabric.mkdir(0o700)
        holder = self.hold()
        pid = daemon_pid(self.fabric)
        self.finish(holder)
        wait_for(lambda: has_ended(pid), "the daemon to leave")
        self.assertEqual(list(self.fabric.iterdir()), [])

    def test_private_fabric_leaves_nothing(self) -> None:
        holder = self.hold("--private")
        self.assertEqual(len(list(self.scratch.iterdir())), 1)
        self.finish(holder)
        wait_for(lambda: not any(self.scratch.iterdir()), "it to go")

    def test_terminals_share_the_default(self) -> None:
        """The scratch directory stands in for /tmp."""
        self.move_tree("tree")
        del self.env["SOFTHCA_FABRIC"]
        self.prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                       'mount --bind . /tmp && exec "$@"', "sh"]
        self.softhca = Path("/tmp/tree/bin/softhca")
        self.hold()
        self.env.update(HOME="/", XDG_RUNTIME_DIR="/usr", TMPDIR="/var")
        status = self.status()
        self.assertEqual((status["fabric"], status["running"]), ("/tmp/softhca-0", True))


class Daemon(Case):
    def test_starts_only_on_demand(self) -> None:
        self.assertFalse(self.status()["running"])
        self.assertIn("not running", self.inside(self.softhca, "status"))
        self.assertFalse(self.fabric.exists())

    def test_twenty_at_once(self) -> None:
        script = (f"read -r _; test -d {DEVICE} && "
                  f'stat -c %i,%z "$SOFTHCA_FABRIC/{STATE}/socket"; read -r _')
        processes = [self.start([self.softhca, "run", "sh", "-c", script])
                     for _ in range(20)]
        for process in processes:
            assert process.stdin
            print(file=process.stdin, flush=True)
        sockets = {self.read_line(process) for process in processes}
        self.assertEqual(len(sockets), 1)
        for process in processes:
            self.assertEqual(self.finish(process, stdin="\n").stderr, "")
        wait_for(lambda: not self.fabric.exists(), "the fabric to go")

    def test_start_while_one_is_leaving(self) -> None:
        """The test plays a daemon that has stopped serving."""
        self.fabric.mkdir(0o700)
        (self.fabric / STATE).mkdir()
        lock = os.open(self.fabric, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(f"/proc/self/fd/{lock}/{STATE}/socket")
            listener.listen()
            newcomer = self.start([self.softhca, "run", "ibv_devinfo"])
            self.assertTrue(select.select([listener], [], [], TIMEOUT)[0])
        shutil.rmtree(self.fabric)
        os.close(lock)
        self.assertIn("PORT_ACTIVE", self.finish(newcomer).stdout)

    def test_sigterm_cleans_up(self) -> None:
        self.hold()
        os.kill(daemon_pid(self.fabric), signal.SIGTERM)
        wait_for(lambda: not self.fabric.exists(), "the fabric to go")

    def test_starts_afresh_after_a_crash(self) -> None:
        holder = self.hold()
        before = self.inside("stat", "-L", "-c", "%y", DEVICE)
        pid = daemon_pid(self.fabric)
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: has_ended(pid), "the daemon to die")
        self.assertFalse(self.status()["running"])
        self.assertIn("PORT_ACTIVE", self.inside("ibv_devinfo"))
        self.assertEqual(self.inside("stat", "-L", "-c", "%y", DEVICE), before)
        self.finish(holder)
        wait_for(lambda: not self.fabric.exists(), "the fabric to go")

    def test_idle_daemon_does_not_run(self) -> None:
        self.hold()
        self.inside("ibv_devinfo")
        pid = daemon_pid(self.fabric)

        def switches() -> list[str]:
            status = process_status(pid)
            return [status["State"], status["voluntary_ctxt_switches"],
                    status["nonvoluntary_ctxt_switches"]]

        def rests_for_a_second() -> bool:
            before = switches()
            time.sleep(1)
            return before[0].startswith("S") and switches() == before

        # The first second may still see the last client's departure.
        self.assertTrue(rests_for_a_second() or rests_for_a_second())

    def test_program_does_not_notice_the_start(self) -> None:
        output = self.inside(*python(f"""
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
before = os.listdir('/proc/self/fd')
os.stat('{DEVICE}')
print([fd for fd in os.listdir('/proc/self/fd')
       if fd not in before and int(fd) < 256], signal.sigpending())
print(repr(open(f'/proc/self/task/{{os.getpid()}}/children').read()))
"""))
        self.assertEqual(output, "[] set()\n''\n")

    def test_daemon_inherits_nothing(self) -> None:
        script = f"trap '' HUP INT; exec 7>seven; {HOLD}"
        cpu = str(min(os.sched_getaffinity(0)))
        starter = self.start(
            ["taskset", "-c", cpu, self.softhca, "run", "sh", "-c", script])
        self.assertEqual(self.read_line(starter), "ready")
        pid = daemon_pid(self.fabric)
        proc = Path(f"/proc/{pid}")
        files = {fd.name: str(fd.resolve()) for fd in (proc / "fd").iterdir()}
        self.assertEqual([files[fd] for fd in "012"], ["/dev/null"] * 3)
        self.assertNotIn(str(self.scratch / "seven"), files.values())
        self.assertEqual((proc / "cwd").readlink(), Path("/"))
        self.assertNotIn("preload", (proc / "maps").read_text())
        self.assertNotEqual(os.getsid(pid), os.getsid(starter.pid))
        self.assertGreaterEqual(os.sched_getaffinity(pid),
                                os.sched_getaffinity(0))
        status = process_status(pid)
        self.assertEqual(int(status["SigBlk"], 16), 0)
        self.assertFalse(int(status["SigIgn"], 16) & 1 << signal.SIGHUP - 1)

    def test_starts_with_closed_streams(self) -> None:
        self.call("run", "sh", "-c", f"exec test -d {DEVICE} <&- >&- 2>&-")

    def test_missing_daemon_is_reported(self) -> None:
        self.move_tree("tree")
        (self.scratch / "tree/lib/softhca/softhcad").unlink()
        result = self.call("run", "ibv_devices", status=1)
        self.assertIn("cannot run softhcad", result.stderr)

    def test_daemon_that_cannot_start_is_tried_once(self) -> None:
        self.move_tree("tree")
        daemon = self.scratch / "tree/lib/softhca/softhcad"
        daemon.write_bytes(daemon.read_bytes().replace(b"libjansson.so", b"libmissing.so"))
        for options, status in [([], 1), (["--timeout", "60"], 125)]:
            with self.subTest(options):
                said = self.call("run", *options, "ibv_devices", status=status).stderr
                self.assertEqual(said.count("libmissing.so"), 1, said)
                self.assertIn("ended as soon as it started", said)
