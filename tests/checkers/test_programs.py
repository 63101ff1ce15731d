# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Users' programs under checkers and debuggers: silence, and reports."""

import re
from pathlib import Path

from harness import TREE, Case

HERE = Path(__file__).resolve().parent
PROGRAMS = TREE / "tests/checkers"
PASSED = "[  PASSED  ] 4 test(s)."
MODES = ("auto", "map", "copy")

# gcc 12's runtimes cannot cope with as much address randomisation as some
# kernels have, with or without softhca.
FIXED_ADDRESSES = ["setarch", "--addr-no-randomize"]

FREED = "inside a block of size 100 free'd"
PAST_THE_END = "0 bytes after a block of size 100 alloc'd"

# A mistake, what Memcheck says, and what AddressSanitizer says.
HEAP_MISTAKES = [
    ("heap_send_after_free", FREED, "use-after-free.*READ"),
    ("heap_inline_send_after_free", FREED, "use-after-free.*READ"),
    ("heap_built_write_after_free", FREED, "use-after-free.*READ"),
    ("heap_write_past_the_end", PAST_THE_END, "buffer-overflow.*READ"),
    ("heap_read_after_free", FREED, "use-after-free.*WRITE"),
    ("heap_receive_after_free", FREED, "use-after-free.*WRITE"),
    ("heap_shared_receive_after_free", FREED, "use-after-free.*WRITE"),
    ("heap_free_while_receiving", FREED, "use-after-free.*WRITE"),
]


class Programs(Case):
    def run_correct(self, name, *wrapper, mode="auto", **env):
        result = self.call("run", "--memory", mode, "--", *wrapper,
                           PROGRAMS / name, env=env)
        self.assertIn(PASSED, result.stdout + result.stderr)
        return result

    def make(self, mistake, name, *wrapper, status=None, mode="auto"):
        return self.call("run", "--memory", mode, "--", "prlimit", "--core=0",
                         *wrapper, PROGRAMS / name, status=status,
                         env={"TEST_FILTER": mistake})


class Memcheck(Programs):
    def test_mistakes_are_reported(self):
        output = self.make("heap_*", "mistakes", "valgrind", "--quiet",
                           "--log-fd=1", "--num-callers=30", status=0).stdout
        reports = dict(re.findall(r"RUN +\] (\w+)\n(.*?)\[ +OK", output, re.S))
        for mistake, words, _ in HEAP_MISTAKES:
            with self.subTest(mistake):
                self.assertRegex(reports[mistake],
                                 rf"(?s)\(mistakes.c:.*{words}")
        self.assertEqual(
            reports["heap_send_after_free"].count("Address 0x"), 1)
        self.assertRegex(
            reports["heap_look_before_the_completion"],
            r"uninitialised value.*\n.* at \w+: heap_look_before")

    def test_unmapped_memory_is_reported(self):
        result = self.make("send_after_munmap", "mistakes", "valgrind",
                           "--quiet")
        self.assertRegex(result.stderr, "(?s)Unaddressable.*ibv_post_send")


class Sanitizers(Programs):
    def test_correct_programs_pass(self):
        for sanitizer in ("address", "undefined", "thread"):
            for mode in MODES:
                with self.subTest(sanitizer=sanitizer, mode=mode):
                    result = self.run_correct(f"correct-{sanitizer}",
                                              *FIXED_ADDRESSES, mode=mode)
                    self.assertEqual(result.stderr, PASSED + "\n")

    def test_clangs_runtimes(self):
        for sanitizer in ("address,undefined", "thread"):
            with self.subTest(sanitizer):
                program = self.scratch / sanitizer
                self.finish(self.start([
                    "clang", f"-fsanitize={sanitizer}", "-D_GNU_SOURCE",
                    "-I", HERE.parent.parent, HERE / "correct.c",
                    TREE / "tests/support/libtest-support.a", "-lcmocka",
                    "-libverbs", "-o", program]))
                result = self.run_correct(program, *FIXED_ADDRESSES,
                                          mode="map")
                self.assertEqual(result.stderr, PASSED + "\n")

    def test_explaining_adds_no_race(self):
        result = self.call("run", "--explain", "--memory", "map",
                           *FIXED_ADDRESSES, PROGRAMS / "correct-thread")
        self.assertEqual(result.stderr, PASSED + "\n")

    def test_the_users_own_options_still_apply(self):
        result = self.run_correct("correct-address", *FIXED_ADDRESSES,
                                  ASAN_OPTIONS="atexit=1")
        self.assertIn("AddressSanitizer exit stats", result.stderr)

    def test_heap_mistakes_are_reported(self):
        for mistake, _, words in HEAP_MISTAKES:
            with self.subTest(mistake):
                result = self.make(mistake, "mistakes-address",
                                   *FIXED_ADDRESSES, status=1)
                self.assertRegex(result.stderr,
                                 f"(?s)AddressSanitizer: heap-{words}")

    def test_a_race_is_still_reported(self):
        result = self.make("race_after_traffic", "mistakes-thread",
                           *FIXED_ADDRESSES)
        self.assertRegex(result.stderr, "(?s)data race.*fill_buffer")

    def test_undefined_behaviour_is_still_reported(self):
        result = self.make("overflow_after_traffic", "mistakes-undefined")
        self.assertIn("signed integer overflow", result.stderr)


class Debuggers(Programs):
    GDB = ["gdb", "--batch", "--nx", "--return-child-result",
           "-ex", "set breakpoint pending on", "-ex", "tbreak ibv_reg_mr",
           "-ex", "tbreak shca_post_send", "-ex", "run", "-ex", "continue",
           "-ex", "backtrace", "-ex", "continue", "--args"]

    def check_gdb(self, result):
        self.assertRegex(result.stdout, r"(?s)#0 .*shca_post_send.* data_arr")
        self.assertIn("exited normally", result.stdout)
        self.assertIn(PASSED, result.stderr)

    def test_gdb_inside(self):
        self.check_gdb(self.run_correct("correct", *self.GDB))

    def test_gdb_outside(self):
        self.check_gdb(self.finish(self.start(
            [*self.GDB, self.softhca, "run", PROGRAMS / "correct"])))

    def test_strace(self):
        trace = self.scratch / "trace"
        self.run_correct("correct", "strace", "-o", trace)
        self.assertNotIn("softhcad", trace.read_text())
        self.run_correct("correct", "strace", "-f", "-o", trace)
        self.assertIn("exited with 0", trace.read_text())

    def test_strace_follows_the_daemon_to_its_end(self):
        trace = self.scratch / "trace"
        self.finish(self.start(["strace", "-f", "-s", "999", "-o", trace,
                                self.softhca, "run", PROGRAMS / "correct"]))
        daemon = re.search(r'(?m)^(\d+) +execve\("[^"]*/softhcad"',
                           trace.read_text())[1]
        self.assertRegex(trace.read_text(), rf"{daemon} +\+\+\+ exited with 0")

    def test_a_preload_library_of_the_users(self):
        library = PROGRAMS / "libinterposer.so"
        self.assertRegex(
            self.run_correct("correct", LD_PRELOAD=str(library)).stdout,
            r"interposer: [1-9]\d* writes, [1-9]\d* ioctls")
        behind = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$@"', library]
        self.assertIn("interposer:",
                      self.run_correct("correct", *behind).stdout)
