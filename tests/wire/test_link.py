# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""softhca link, between nodes."""

from pathlib import Path

import fabric
from conversation import Local, converse
from harness import DEVICE, TREE, Process

ENDLESS_WRITES = "ib_write_bw -F -s 65536 -D 600"
HASTY_WRITES = "ib_write_bw -F -s 64 -n 100 --qp-timeout 8"
SUITE = ["atomic_write", "draining", "flushing", "multicast", "protection", "retries", "windows",
         "xrc"]


class Command(fabric.Case):
    def test_no_daemon(self) -> None:
        self.assert_refused("nothing is running", "link", "default", "down")

    def test_mistakes_change_nothing(self) -> None:
        self.start_daemon()
        self.add_nodes("a")
        before = self.links()
        for cause, line in {
            "no node 'x'": "x down",
            "no node 'y'": "a down --peer y",
            "no adapter '1'": "a/1 down",
            "'sideways' is not": "a sideways",
            "name a node": "--rate 1Gb",
            "'10G' is not a rate: it could be bits or bytes": "a down --rate 10G",
            "'50' is not a duration": "a --delay 50",
            "'1' is not a share": "a --loss 1",
            "the most is 10 s": "a --delay 1min",
            "the least is 1 kb/s": "a --rate 10bit",
            "--seed must be a whole number": "a --seed -1",
            "--peer goes with down or up": "a --peer a --loss 1%",
            "from itself": "a down --peer a/0",
        }.items():
            self.assert_refused(cause, "link", *line.split())
        self.assertEqual(self.links(), before)
        self.assertNotIn("\033", self.call("link", "\033[2J", status=125).stderr)

    def test_a_shape_is_shown_changed_and_cleared(self) -> None:
        self.start_daemon()
        self.add_nodes("a", "b")
        self.call("link", "a", "--rate", "10 Gbit/s", "--delay", "50µs", "--loss", "1%")
        self.assertEqual(self.call("link").stdout,
                         "a/softhca0: up, rate 10 Gb/s, delay 50 us, loss 1%\nb/softhca0: up\n")
        [link] = self.links("a", "--delay", "0", "--seed", "7")
        self.assertEqual([link[name] for name in ("rate_bps", "delay_ns", "loss_ppb", "seed")],
                         [10**10, 0, 10**7, 7])
        self.call("link", "a", "clear")
        self.assertEqual(self.call("link", "a").stdout, "a/softhca0: up\n")

    def test_one_adapter_or_all(self) -> None:
        def states() -> list[str]:
            return self.call("run", "--node", "a", "--adapters", "2", "--", "cat",
                             f"{DEVICE}/ports/1/state",
                             f"{DEVICE[:-1]}1/ports/1/state").stdout.split()[1::2]

        self.start_daemon()
        self.assertEqual(states(), ["ACTIVE", "ACTIVE"])
        self.call("link", "a/softhca1", "down")
        self.assertEqual(states(), ["ACTIVE", "DOWN"])
        self.assertEqual([link["downs"] for link in self.links("a", "down")], [1, 1])
        self.call("link", "a/0", "up")
        self.assertEqual(states(), ["ACTIVE", "DOWN"])


class Traffic(fabric.Case):
    def setUp(self) -> None:
        super().setUp()
        self.start_daemon()
        self.add_nodes("a", "b", "c")

    def test_a_cut_parts_only_two_nodes(self) -> None:
        self.call("link", "b", "down", "--peer", "a")
        self.assertEqual(self.call("link", "a").stdout,
                         "a/softhca0: up, cut off from b/softhca0\n")
        self.env["SOFTHCA_EXPLAIN"] = "1"
        server, client = self.start_pair(HASTY_WRITES)
        self.assertRegex(self.finish(client, 1).stderr,
                         "IBV_WC_RETRY_EXC_ERR.*cut off from each other")
        self.end(server)
        self.assertEqual(self.links("a")[0]["discarded_packets"], 8)
        self.run_pair(HASTY_WRITES, "c")
        self.call("link", "a", "up", "--peer", "b")
        self.run_pair(HASTY_WRITES)

    def test_a_full_queue_leaves_the_direct_path_and_returns(self) -> None:
        self.start_pair(ENDLESS_WRITES)
        self.wait_for_traffic("direct")
        self.call("link", "b", "--rate", "10Gb", "--delay", "1ms")
        self.wait_for_traffic("driver")
        self.call("link", "b", "clear")
        self.wait_for_traffic("direct")

    def test_stock_programs_check_their_data_under_loss(self) -> None:
        self.call("link", "b", "--loss", "1%", "--delay", "10us")
        self.run_pair("ibv_rc_pingpong -e -c -n 50 -s 20000")
        self.run_pair("ib_read_bw -F -e -n 50 --qp-timeout 12")
        self.assertGreater(self.links("b")[0]["lost_packets"], 0)

    def test_both_ends_hear_why_a_datagram_was_dropped(self) -> None:
        self.call("link", "b", "--delay", "10us")
        self.env["SOFTHCA_EXPLAIN"] = "1"
        output = self.call("run", "--node", "b", "--", TREE / "tests/verbs/datagrams").stderr
        self.assertRegex(output, "incoming SEND from QP .* was dropped: the Q_Keys differ")
        self.assertRegex(output, "an earlier SEND .* was dropped: the Q_Keys differ")

    def test_an_address_resolves_once_its_link_is_back(self) -> None:
        def rping(node: str, address: str, *options: str) -> Process:
            return self.start([self.softhca, "run", "--explain", "--node", node, "--address",
                               address, "--", "rping", *options, "-a", "10.9.0.2", "-C", "1"])

        server = rping("b", "10.9.0.2/24", "-s")
        self.call("run", "--node", "b", "--address", "10.9.0.2/24", "--", "true")
        self.call("link", "b", "down")
        self.assertRegex(self.finish(rping("a", "10.9.0.1/24", "-c"), None).stderr,
                         "ADDR_ERROR.*status -110.*link")
        self.call("link", "b", "up")
        converse(Local(self, server), lambda: Local(self, rping("a", "10.9.0.1/24", "-c")))


class Suite(fabric.Case):
    """The verbs tests pass in frames as they do without."""

    def test_verbs(self) -> None:
        self.start_daemon()
        self.add_nodes("default")
        self.call("link", "default", "--rate", "1Tb")
        for name in SUITE:
            with self.subTest(name):
                self.call("run", "--", Path(TREE, "tests/verbs", name))
