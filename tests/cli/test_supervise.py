# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""softhca run --timeout and --require-traffic."""

import os
import signal

import harness
import test_status
from harness import daemon_pid, has_ended, wait_for
from test_status import STUCK

NO_TRAFFIC = 123
TIMED_OUT = 124
COMPLAINT = "softhca: --require-traffic: the command sent and received no RDMA message\n"


class Timeout(test_status.Stuck):
    def expire(self, supervisor):
        supervisor.send_signal(signal.SIGALRM)
        supervisor.wait(harness.TIMEOUT)
        return self.finish(supervisor, TIMED_OUT).stderr

    def test_the_limit(self):
        result = self.call("run", "--timeout", "50 ms", "sleep", "1000", status=TIMED_OUT)
        self.assertEqual(result.stderr,
                         "softhca: the command is still running after 50 ms, and will be ended\n"
                         "none of its processes has the device open\n")

    def test_the_report_is_of_the_commands_own_qps(self):
        other = self.start_stuck(name="other")
        report = self.expire(self.start_stuck("--timeout", "1h"))
        self.assertRegex(report, rf"QP {self.qpn['starved']:#x}: .*\n"
                                 "    waits for its peer to post a receive\n")
        self.assertRegex(report, r"recent errors\n(.*\n)*.*IBV_WC_REM_ACCESS_ERR")
        self.assertNotIn("(other)", report)
        self.make_traffic(other)

    def test_every_descendant_ends_but_a_daemon(self):
        other = self.scratch / "other"
        supervisor = self.start([self.softhca, "run", "--timeout", "1h", "sh", "-c", f"""
            '{self.softhca}' run --fabric '{other}' sh -c 'ls /dev/infiniband >/dev/null
                trap "" TERM; (setsid sleep 1000 & echo $! $$); kill -STOP $$'"""])
        pids = [int(pid) for pid in self.read_line(supervisor).split()]
        self.hold("--fabric", other)
        daemon = daemon_pid(other)
        self.expire(supervisor)
        self.assertEqual([has_ended(pid) for pid in (*pids, daemon)], [True, True, False])

    def test_the_command_ends_although_the_daemon_has_died(self):
        supervisor = self.hold("--timeout", "1h")
        daemon = daemon_pid(self.fabric)
        os.kill(daemon, signal.SIGKILL)
        wait_for(lambda: has_ended(daemon), "the daemon to die")
        self.assertIn("the fabric's daemon has died", self.expire(supervisor))
        self.inside("ibv_devices")

    def test_statuses_and_signals_pass(self):
        self.call("run", "--timeout", "1h", "sh", "-c", "exit 7", status=7)
        self.call("run", "--timeout", "1h", "sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)
        self.call("run", "--timeout", "1h", "./missing", status=127)
        supervisor = self.start([self.softhca, "run", "--timeout", "1h", "sh", "-c",
                                 "trap 'exit 9' HUP; echo ready; while :; do sleep 0.01; done"])
        self.read_line(supervisor)
        supervisor.send_signal(signal.SIGHUP)
        self.finish(supervisor, 9)

    def test_the_command_has_our_signal_handling(self):
        show = ("grep", "^Sig[BI]", "/proc/self/status")
        self.assertEqual(self.call("run", "--timeout", "1h", *show).stdout, self.inside(*show))

    def test_killing_the_supervisor_kills_the_command(self):
        supervisor = self.start([self.softhca, "run", "--timeout", "1h", "sh", "-c",
                                 "echo $$; exec sleep 1000"])
        pid = int(self.read_line(supervisor))
        supervisor.kill()
        wait_for(lambda: has_ended(pid), "the command to end")

    def test_a_bad_limit(self):
        self.assertIn("'10 parsecs'",
                      self.call("run", "--timeout", "10 parsecs", "true", status=125).stderr)


class RequireTraffic(test_status.Stuck):
    def run_required(self, *command, status):
        return self.call("run", "--require-traffic", *command, status=status).stderr

    def test_traffic_passes(self):
        self.assertEqual(self.run_required(STUCK, status=0), "")

    def test_a_nested_or_killed_process_counts(self):
        self.run_required(self.softhca, "run", "--require-traffic", STUCK, status=0)
        supervisor = self.start_stuck("--require-traffic", "sh", "-c", '"$0"; true')
        os.kill(self.context("idle")["pid"], signal.SIGKILL)
        self.finish(supervisor)

    def test_no_traffic_fails(self):
        self.assertEqual(self.run_required("ibv_devinfo", status=NO_TRAFFIC), COMPLAINT)
        self.assertEqual(self.run_required("sh", "-c", "exit 77", status=NO_TRAFFIC), COMPLAINT)
        self.assertEqual(self.run_required("false", status=1), COMPLAINT)

    def test_the_traffic_of_others_does_not_count(self):
        supervisor = self.hold("--require-traffic")
        self.inside(STUCK)
        self.finish(supervisor, NO_TRAFFIC)
