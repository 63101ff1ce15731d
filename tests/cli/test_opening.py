# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The device opens however a program is linked or confined, or one line says why not."""

import json
import os
import resource
import subprocess
from pathlib import Path

from harness import (DEVICE, HOLD, TREE, Case, daemon_pid, has_ended, process_status, python,
                     wait_for)

PROGRAMS = TREE / "tests/cli"
OPENING = PROGRAMS / "test-opening"
TCMALLOC = "libtcmalloc_minimal.so.4"

OPEN_DEVICE = """
import ctypes
verbs = ctypes.CDLL('libibverbs.so.1')
verbs.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_void_p)
assert verbs.ibv_open_device(ctypes.c_void_p(verbs.ibv_get_device_list(None)[0]))
"""


class Opening(Case):
    def check(self, *command, case="with_a_peer", **env):
        result = self.call("run", "--", *command, env={"TEST_FILTER": case, **env})
        self.assertIn(f"OK ] {case}", result.stdout)
        self.assertNotIn("ld.so", result.stderr)


class Binding(Opening):
    def test_preloaded_allocators(self):
        for allocator in (TCMALLOC, "libjemalloc.so.2"):
            with self.subTest(allocator):
                self.check(OPENING, LD_PRELOAD=allocator)
                self.check("sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$1"', allocator, OPENING)

    def test_linked_tcmalloc(self):
        self.check(PROGRAMS / "test-opening-tcmalloc")
        self.check(PROGRAMS / "test-opening-tcmalloc-static")

    def test_deep_binding(self):
        for first in ([], ["libibverbs.so.1"], ["librdmacm.so.1"],
                      ["libm.so.6", "libibverbs.so.1"]):
            with self.subTest(first):
                self.check(PROGRAMS / "test-deep-host", *first,
                           PROGRAMS / "libtest-opening-plugin.so")


class Confined(Opening):
    def test_filter_that_forbids_spawning(self):
        self.check(OPENING, case="without_spawning")

    def test_filter_without_the_wrapper(self):
        variables = json.loads(self.call("env", "--json").stdout)
        process = self.start([OPENING], TEST_FILTER="without_spawning", **variables)
        self.assertIn("OK ] without_spawning", self.finish(process).stdout)

    def test_filter_before_libibverbs_is_loaded(self):
        self.inside(*python("""
import os, seccomp
rules = seccomp.SyscallFilter(seccomp.ALLOW)
for call in ('clone', 'clone3', 'fork', 'vfork', 'execve'):
    rules.add_rule(seccomp.KILL_PROCESS, call)
rules.load()""" + OPEN_DEVICE + "os._exit(0)"))

    def test_daemon_has_none_of_its_first_users_limits(self):
        limits = {resource.RLIMIT_FSIZE: "--fsize=4096", resource.RLIMIT_NOFILE: "--nofile=20",
                  resource.RLIMIT_CPU: "--cpu=100", resource.RLIMIT_AS: f"--as={1 << 50}",
                  resource.RLIMIT_DATA: f"--data={1 << 50}"}
        confine = ["prlimit", *limits.values(), "nice", "chrt", "--idle", "0", "setpriv",
                   "--no-new-privs"]
        for nested in ([], [self.softhca, "run"]):
            with self.subTest(nested):
                holder = self.start([self.softhca, "run", *confine, *nested, "sh", "-c", HOLD])
                self.assertEqual(self.read_line(holder), "ready")
                pid = daemon_pid(self.fabric)
                for limit in limits:
                    soft, own = resource.prlimit(pid, limit)[0], resource.getrlimit(limit)[1]
                    self.assertGreaterEqual(soft % 2**64, own % 2**64)
                self.assertLessEqual(os.getpriority(os.PRIO_PROCESS, pid), os.nice(0))
                self.assertNotEqual(os.sched_getscheduler(pid), os.SCHED_IDLE)
                self.assertEqual(process_status(pid)["NoNewPrivs"],
                                 process_status(os.getpid())["NoNewPrivs"])
                self.finish(holder)
                self.wait_until_idle()

    def test_limit_on_file_sizes_that_the_daemon_cannot_shed(self):
        holder = self.start(["prlimit", "--fsize=8192", "unshare", "--map-root-user",
                             self.softhca, "run", "sh", "-c", HOLD])
        self.assertEqual(self.read_line(holder), "ready")
        self.assertEqual(resource.prlimit(daemon_pid(self.fabric), resource.RLIMIT_FSIZE)[1], 8192)
        # Chaos has the daemon write to the regions.
        self.check(OPENING, SOFTHCA_MEMORY="map", SOFTHCA_CHAOS="1")
        self.finish(holder)

    def test_fabric_that_is_elsewhere_in_a_mount_namespace(self):
        (self.scratch / "a/b").mkdir(0o700, parents=True)
        for covered in ("a", "a/b"):
            with self.subTest(covered):
                script = f"mount -t tmpfs -o mode=700 none {covered} && ibv_devinfo"
                result = self.call("run", "--fabric", "a/b", "unshare", "--map-root-user",
                                   "--mount", "sh", "-c", script)
                self.assertIn("PORT_ACTIVE", result.stdout)

    def standbys(self):
        def is_standby(path):
            try:
                return path.read_bytes().endswith(f"-standby\0{self.fabric}\0".encode())
            except OSError:
                return False

        return [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/cmdline")
                if is_standby(path)]

    def test_one_standby_lasts_as_long_as_the_commands(self):
        process = self.start([self.softhca, "run", self.softhca, "run", "sh", "-c",
                              "echo ready; read -r _; exit 0"])
        self.assertEqual(self.read_line(process), "ready")
        [standby] = self.standbys()
        self.assertFalse(self.fabric.exists())
        self.finish(process)
        wait_for(lambda: has_ended(standby), "the standby to leave")

    def test_process_1_gets_no_child(self):
        self.prefix = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
        script = 'read -r children </proc/1/task/1/children; echo "[$children]"'
        self.assertEqual(self.inside("sh", "-c", script), "[]\n")

    def test_death_is_noticed_while_a_raw_child_has_the_connection(self):
        parent = self.start([self.softhca, "run", *python(OPEN_DEVICE + """
import os, seccomp, signal
print('ready', flush=True)
os.read(0, 1)
ctypes.CDLL(None).syscall(seccomp.resolve_syscall(seccomp.Arch.NATIVE, 'clone'),
                          signal.SIGCHLD, 0, 0, 0, 0) or os.read(0, 1)
os._exit(0)""")])
        self.assertEqual(self.read_line(parent), "ready")
        self.assertEqual(len(self.status()["contexts"]), 1)
        print(file=parent.stdin, flush=True)
        parent.wait()
        wait_for(lambda: not self.status()["contexts"], "the context to go")
        self.assertTrue(self.status()["running"], "the child has gone too")
        self.finish(parent)


class Unreachable(Case):
    def setUp(self):
        super().setUp()
        self.env.pop("LD_PRELOAD", None)

    def build(self, compiler, name, body):
        source = f"#include <stdio.h>\n#include <unistd.h>\nint main(void) {{ {body} }}"
        subprocess.run([*compiler, "-x", "c", "-", "-o", self.scratch / name], input=source,
                       text=True, check=True)
        return self.scratch / name

    def check(self, compiler, why):
        plain = self.build(compiler, "plain", 'puts("hello"); return 3;')
        result = self.call("run", plain, status=3)
        self.assertEqual((result.stdout, result.stderr), ("hello\n", ""))
        self.build(compiler, "seeker", f'return !!access("{DEVICE}", F_OK);')
        result = self.call("run", "seeker", status=1, env={"PATH": f"/nowhere:{self.scratch}"})
        self.assertRegex(result.stderr, f"^softhca: .*cannot see the device: .*{why}.*\n$")

    def test_static(self):
        self.check(["cc", "-static"], "static")

    def test_musl(self):
        self.check(["musl-gcc"], "musl")
