# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""softhca fault and run --fault, as people type them, on stock programs."""

import json
import shlex

import harness
import isolation
import test_stock
from conversation import Local, call_once, pace
from harness import wait_for

FAILURE = 125
# ibv_devinfo makes this call once.
BROKEN_DEVINFO = "ibv_query_device EIO"


def listed(case, *words):
    return json.loads(case.call("fault", "--json", *words).stdout)["faults"]


class Words(harness.Case):
    def test_spellings_mean_the_same(self):
        self.hold()
        for clean, spellings in {
            "ibv_reg_mr ENOMEM --nth 10": [
                "reg_mr enomem --nth=010", "'ibv_reg_mr()' 12 --nth 0xa",
                "--nth 10 IBV_REG_MR -ENOMEM", "'reg-mr  ENOMEM --nth 10'"],
            "ibv_create_cq EOPNOTSUPP": ["create_cq_ex ENOTSUP"],
            "send IBV_WC_RETRY_EXC_ERR --opcode IBV_WR_RDMA_WRITE,IBV_WR_SEND": [
                "ibv_post_send retry_exc_err --opcode write,send",
                "SEND 12 --opcode 'rdma_write, IBV_WR_SEND'"],
            "recv IBV_WC_LOC_LEN_ERR --share 2.5% --seed 7": [
                "receive loc-len --seed 7 --share 1/40"],
            "rdma_resolve_addr RDMA_CM_EVENT_ADDR_ERROR": [
                "address", "resolve_addr addr_error"],
            "rdma_connect RDMA_CM_EVENT_REJECTED": ["connect rejected"],
            "device error --every 5": [
                "device fatal --every 5", "IBV_EVENT_DEVICE_FATAL --every 5"],
        }.items():
            for typed in (clean, *spellings):
                with self.subTest(typed):
                    self.assertEqual(
                        listed(self, *shlex.split(typed))[0]["fault"], clean)

    def test_mistakes_are_named(self):
        self.hold()
        for typed, message in {
            "ibv_reg_rm ENOMEM": "'ibv_reg_rm' is not an operation",
            "rdma_write rem_access_err": "--opcode IBV_WR_RDMA_WRITE",
            "reg_mr": "needs an errno",
            "reg_mr ENOMEMORY": "'ENOMEMORY' is not an errno",
            "reg_mr 0": "'0' is not an errno",
            "reg_mr ENOMEM EIO": "'EIO' is a word too many",
            "dereg_mr EAGAIN": "never fails with EAGAIN",
            "send ENOMEM": "'ENOMEM' is not the status",
            "send success": "'success' is not the status",
            "route addr_error": "'addr_error' is neither an errno nor",
            "qp ENOMEM": "'ENOMEM' is not a way",
            "qp": "matches nothing",
            "send fatal_err --opcode wirte": "'wirte' is not an opcode",
            "recv fatal_err --opcode read": "'read' takes no receive",
            "modify_qp EIO --state ready": "'ready' is not a state",
            "reg_mr EIO --qp 2": "--qp means nothing for ibv_reg_mr",
            "reg_mr EIO --nth 0": "--nth must be a whole number from 1",
            "reg_mr EIO --every -1": "not '-1'",
            f"reg_mr EIO --times {1 << 64}": f"not '{1 << 64}'",
            "reg_mr EIO --nth 1 --every 2": "exclude each other",
            "reg_mr EIO --nth 1 --nth 2": "--nth is given twice",
            "reg_mr EIO --share 101%": "101%",
            "reg_mr EIO --seed 1": "--seed needs --share",
            "reg_mr EIO --node nowhere": "nowhere",
            "reg_mr EIO --pid 2147483647": "no process 2147483647",
            "send fatal_err --qp 77": "no QP 77",
            "'\x1b[2J' EIO": "'\\x1b[2J' is not",
            "--nth 1": "needs an operation",
            "clear 5": "no fault 5",
            "list --nth 1": "take only",
        }.items():
            with self.subTest(typed):
                result = self.call("fault", *shlex.split(typed), status=FAILURE)
                self.assertIn(message, result.stderr)
        self.assertEqual(listed(self), [])

    def test_without_a_daemon(self):
        self.assertEqual(self.call("fault", "list").stdout, "no faults\n")
        self.assertEqual(listed(self, "clear"), [])
        self.assertIn("nothing is running",
                      self.call("fault", BROKEN_DEVINFO, status=FAILURE).stderr)


class Scopes(harness.Case):
    def devinfo_works(self, *options):
        result = self.call("run", *options, "ibv_devinfo", status=None)
        return "PORT_ACTIVE" in result.stdout

    def test_listing_and_clearing(self):
        self.hold()
        self.call("fault", "reg_mr", "ENOMEM")
        self.call("fault", BROKEN_DEVINFO, "--nth", "2")
        self.assertEqual([self.devinfo_works() for _ in range(3)],
                         [True, False, True])
        self.assertEqual(listed(self, "list")[1], {
            "id": 2, "fault": "ibv_query_device EIO --nth 2",
            "operation": "ibv_query_device", "error": "EIO", "matches": 2,
            "hits": 1, "spent": True, "inherited": False, "pid": None})
        self.assertRegex(self.call("fault").stdout,
                         r"\n +2 +1 +2  ibv_query_device EIO --nth 2 \(spent\)\n")

        self.call("fault", BROKEN_DEVINFO)
        self.assertFalse(self.devinfo_works())
        self.assertEqual([f["hits"] for f in listed(self, "clear", "3", "2")], [1, 1])
        self.assertTrue(self.devinfo_works())
        self.assertEqual([fault["id"] for fault in listed(self)], [1])
        self.call("fault", "clear", "all")
        self.assertEqual(listed(self), [])

    def test_a_node_fails_alone(self):
        self.hold("--node", "a")
        self.call("fault", BROKEN_DEVINFO, "--node", "a")
        self.assertFalse(self.devinfo_works("--node", "a"))
        self.assertTrue(self.devinfo_works("--node", "b"))

    def test_each_process_of_a_run_counts_for_itself(self):
        self.hold()
        result = self.call("run", "--fault", f"{BROKEN_DEVINFO} --nth 1", "sh",
                           "-c", "ibv_devinfo; ibv_devinfo; true")
        self.assertNotIn("PORT_ACTIVE", result.stdout)
        self.assertTrue(self.devinfo_works())
        faults = listed(self)
        self.assertEqual([(f["hits"], f["inherited"]) for f in faults],
                         [(1, True)] * 2)
        self.assertNotEqual(faults[0]["pid"], faults[1]["pid"])

    def test_env_carries_faults(self):
        self.env.update(json.loads(
            self.call("env", "--json", "--fault", BROKEN_DEVINFO).stdout))
        self.assertNotIn("PORT_ACTIVE",
                         self.finish(self.start(["ibv_devinfo"]), None).stdout)
        self.assertFalse(self.devinfo_works())

    def test_run_refuses_what_is_wrong(self):
        for options, message in [
            (["--fault", "reg_mr ENOPE"], "'ENOPE' is not an errno"),
            (["--fault", ""], "needs an operation"),
            (["--fault", "qp"], "needs a moment"),
            (["--fault", "reg_mr EIO --often"], "--often"),
            (["--fault", "reg_mr EIO"] * 17, "at most 16"),
            (["--chaos", "much"], "not 'much'"),
        ]:
            with self.subTest(options[:2]):
                self.assertIn(message, self.call("run", *options, "true",
                                                 status=FAILURE).stderr)

    def test_bad_variables_are_named(self):
        for name in ("SOFTHCA_FAULTS", "SOFTHCA_CHAOS"):
            with self.subTest(name):
                result = self.call("run", "env", f"{name}=[reg_mr]",
                                   "ibv_devinfo", status=None)
                self.assertIn(name, result.stderr)
                self.assertNotIn("PORT_ACTIVE", result.stdout)


class Running(test_stock.Pairs):
    def test_a_pingpong_is_failed_in_mid_run(self):
        _, client = self.start_pair("ibv_rc_pingpong", "-e", "-n", "2000000000")
        wait_for(lambda: any(context["direct"]["messages"]
                             for context in self.status()["contexts"]), "traffic")
        self.call("fault", "send", "retry_exc_err", "--pid", str(client.pid))
        self.assertIn("transport retry counter exceeded",
                      self.finish(client, 1).stderr)

    def test_an_explanation_says_that_it_was_injected(self):
        for fault, line in [
            ("open_device ENODEV", "ibv_open_device failed with ENODEV"),
            ("reg_mr EIO", "ibv_reg_mr failed with EIO"),
        ]:
            result = self.call("run", "--explain", "--fault", fault,
                               "ibv_rc_pingpong", status=1)
            self.assertEqual(result.stderr.count("softhca:"), 1, result.stderr)
            self.assertRegex(result.stderr, rf"{line}: fault \d was injected")

        self.env["SOFTHCA_EXPLAIN"] = "1"
        self.hold()
        self.call("fault", "send", "rem_op_err", "--nth", "5")
        server, client = self.start_pair("ibv_rc_pingpong", "-e")
        printed = [self.finish(process, 1).stderr for process in (server, client)]
        self.assertRegex("".join(printed), "IBV_WC_REM_OP_ERR.*injected")
        self.assertRegex("".join(printed), "IBV_WC_LOC_PROT_ERR.*injected")


class Perftest(isolation.Case):
    locked_down = False

    def run_client(self, *faults):
        """Gives the server, and the client's status and output."""
        line = "ib_write_bw -R -n 50"
        options = [word for fault in faults for word in ("--fault", fault)]
        pace(self)
        server = self.launch(line)
        return server, *call_once(Local(self, server), lambda: Local(self, self.start(
            [self.softhca, "run", "--explain", *options, *line.split(), "127.0.0.1"])))

    def test_it_retries_failed_resolutions(self):
        with self.sending(50 * 65536):
            server, status, output = self.run_client("address --times 3", "route --times 2")
            self.assertEqual(status, 0, output)
            self.finish(server)
        self.assertRegex(output, r"\n 65536 +50 ")
        self.assertEqual([fault["hits"] for fault in listed(self)], [3, 2])

    def test_it_gives_up_after_ten(self):
        _, _, output = self.run_client("address")
        self.assertRegex(output, "RDMA_CM_EVENT_ADDR_ERROR .* was injected")
        self.assertIn("Received 10 times ADDR_ERROR", output)
        self.assertEqual([fault["hits"] for fault in listed(self)], [10])


class Habits(harness.Case):
    """What chaos makes of the programs of habits.c, and of a lone client."""

    def check(self, habit, complaint):
        program = harness.TREE / "tests/faults/test-faults-habits"
        only = {"TEST_FILTER": habit}
        self.assertIn("PASSED  ] 1 test", self.call("run", program, env=only).stderr)
        for seed in ("1", "2", "3"):
            result = self.call("run", "--chaos", seed, program, env=only, status=1)
            self.assertIn(complaint, result.stdout + result.stderr)

    def test_buffers_are_read_late(self):
        self.check("reuses_a_send_buffer", "the message was overwritten")

    def test_qps_interleave(self):
        self.check("expects_qps_to_complete_in_order", "another QP came first")

    def test_undefined_fields_hold_garbage(self):
        self.check("reads_the_opcode_of_a_failure", "the opcode is garbage")
        self.check("reads_the_length_of_a_send", "the length is garbage")

    def test_numbers_are_reused(self):
        self.check("takes_qp_numbers_for_unique", "the QP number came again")
        self.check("takes_keys_for_unique", "the key came again")

    def test_a_request_that_nobody_awaits_is_still_rejected(self):
        result = self.call("run", "--chaos", "1", "rping", "-c", "-a",
                           "127.0.0.1", status=None)
        self.assertIn("RDMA_CM_EVENT_REJECTED, error 8", result.stderr)
