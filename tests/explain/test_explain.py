# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""--explain, --log and recent_errors, as the command offers them."""

import json
import os
import re
import select
import signal
from datetime import datetime, timezone

from harness import TIMEOUT, TREE, Case, daemon_pid, wait_for

MISTAKES = TREE / "tests/explain/mistakes"
LOG_LINE = re.compile(r"(\S+Z) (softhcad?)\[(\d+)\]: (.+)")


class Explain(Case):
    def mistakes(self, *options, count=1, **env):
        return self.call("run", *options, MISTAKES, str(count), env=env).stderr

    def sleeper(self, *options, count=1):
        process = self.start([self.softhca, "run", *options, MISTAKES, str(count), "wait"])
        self.assertEqual(int(self.read_line(process)), process.pid)
        return process

    def read_log(self, name):
        lines = (self.scratch / name).read_text().splitlines()
        for line in lines:
            self.assertRegex(line, LOG_LINE)
        return [LOG_LINE.fullmatch(line).groups() for line in lines]

    def test_it_is_silent_when_off(self):
        self.assertEqual(self.mistakes(), "")
        for value in "", "0", "No", " off\r":
            self.assertEqual(self.mistakes(SOFTHCA_EXPLAIN=value), "")
        self.assertEqual(self.mistakes(SOFTHCA_EXPLAIN="0", SOFTHCA_LOG="log"), "")
        self.assertFalse((self.scratch / "log").exists())

    def test_each_mistake_gets_one_line_on_standard_error(self):
        for errors in (self.mistakes("--explain"), self.mistakes(SOFTHCA_EXPLAIN="Yes"),
                       self.mistakes("--explain", SOFTHCA_EXPLAIN="0")):
            self.assertCountEqual(
                re.findall(r"^softhca: (?:QP [^:]*: )?(\w+)", errors, re.MULTILINE),
                ["ibv_destroy_cq", "ibv_post_send", "SEND", "incoming"])
            self.assertEqual(errors.count("\n"), 4)

    def test_a_value_that_means_nothing_is_refused(self):
        result = self.call("run", "true", status=125, env={"SOFTHCA_EXPLAIN": "maybe"})
        self.assertIn("SOFTHCA_EXPLAIN must be 1 or 0, not 'maybe'", result.stderr)

    def test_a_receiver_that_makes_no_call_gets_its_line(self):
        process = self.sleeper("--explain")
        errors = b""
        while b"incoming SEND" not in errors:
            self.assertTrue(select.select([process.stderr], [], [], TIMEOUT)[0], errors)
            errors += os.read(process.stderr.fileno(), 4096)
        self.assertEqual(self.finish(process).stderr, "")

    def test_a_full_pipe_does_not_hold_the_daemon_up(self):
        process = self.start([self.softhca, "run", "--explain", MISTAKES, "1000"])
        pipe = os.open(f"/proc/self/fd/{process.stderr.fileno()}", os.O_WRONLY)
        wait_for(lambda: not select.select([], [pipe], [], 0)[1], "the pipe to fill")
        os.close(pipe)
        wait_for(lambda: self.status()["recent_errors"][-1]["age_ms"] > 300, "overdue lines")
        self.assertEqual(self.mistakes(), "")
        self.assertEqual(self.finish(process).stderr.count("SEND of 0 bytes"), 1000)

    def test_the_log_has_whole_lines_of_every_process(self):
        (self.scratch / "a log").write_text("2001-01-01T00:00:00.0Z softhca[1]: earlier\n")
        start = datetime.now(timezone.utc)
        script = 'cd /; for i in 1 2 3 4; do "$0" 150 & done; wait'
        result = self.call("run", "--log", "a log", "sh", "-c", script, MISTAKES,
                           env={"TZ": "XXX-9"})
        self.assertEqual(result.stderr, "")
        earlier, *lines = self.read_log("a log")
        self.assertEqual(earlier[3], "earlier")
        for time, *_ in lines:
            self.assertTrue(start <= datetime.strptime(time, "%Y-%m-%dT%H:%M:%S.%f%z")
                            <= datetime.now(timezone.utc), time)
        drops = [pid for _, _, pid, text in lines if "the Q_Keys differ" in text]
        self.assertEqual([drops.count(pid) for pid in set(drops)], [150] * 8)

    def test_the_log_has_the_messages_of_a_daemon_that_was_running(self):
        holder = self.hold()
        daemon = daemon_pid(self.fabric)
        process = self.sleeper("--log=log")
        os.kill(daemon, signal.SIGTERM)
        wait_for(lambda: "ends on signal 15" in (self.scratch / "log").read_text(), "the end")
        self.assertIn(("softhcad", str(daemon), f"process {process.pid} opened the device"),
                      [line[1:] for line in self.read_log("log")])
        self.finish(holder)

    def test_a_bad_log_stops_the_command(self):
        os.mkfifo(self.scratch / "fifo")
        for name, why in (("no/log", "No such file"), (".", "Is a directory"),
                          ("fifo", "nobody reads"), ("x" * 300, "too long"),
                          ("", "needs the name of a file"), ("-", "needs the name of a file")):
            result = self.call("run", "--log", name, "touch", "ran", status=125)
            self.assertIn(why, result.stderr)
        result = self.call("run", "touch", "ran", status=125, env={"SOFTHCA_LOG": "no/log"})
        self.assertIn(f"cannot write the log {self.scratch}/no/log", result.stderr)
        self.assertFalse((self.scratch / "ran").exists())

    def test_lines_go_to_standard_error_if_the_log_is_full(self):
        self.assertIn("ibv_destroy_cq failed", self.mistakes("--log", "/dev/full"))

    def test_env_gives_the_variables(self):
        variables = json.loads(self.call("env", "--json", "--log", "log").stdout)
        self.assertEqual(variables["SOFTHCA_EXPLAIN"], "1")
        self.assertEqual(variables["SOFTHCA_LOG"], str(self.scratch / "log"))

    def test_recent_errors_are_kept_unasked(self):
        process = self.sleeper()
        refusal, drop = self.status()["recent_errors"]
        self.assertEqual((refusal["pid"], refusal["count"]), (process.pid, 1))
        self.assertNotIn("qpn", refusal)
        self.assertRegex(refusal["text"], "^ibv_destroy_cq failed with EBUSY")
        self.assertEqual(drop["pid"], process.pid)
        self.assertGreater(drop["qpn"], 1)
        self.assertIn("the Q_Keys differ", drop["text"])

        self.mistakes(count=100)
        qkeys = [int(re.search(r"has (0x\w+),", error["text"])[1], 16)
                 for error in self.status()["recent_errors"]]
        self.assertEqual(qkeys, list(range(37, 101)))
        self.assertEqual(self.finish(process).stderr, "")
