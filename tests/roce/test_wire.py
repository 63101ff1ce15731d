# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The RoCE v2 wire between two hosts."""

import os
import signal
from collections import Counter

import hosts
from harness import TREE, daemon_pid, process_status, wait_for
from hosts import IPV4_GID, IPV6_GID
from test_capture import icrc_is_right, records

PERFTEST_PORT = 18515
PORT = "/sys/class/infiniband/softhca0/ports/1"

# The other programs of tests/verbs stay in one process, or are about multicast or the direct path.
VERBS = """wr_ex atomic_write atomics binding channels datagrams domains draining events
           extended_cq flushing lifetime lists opcodes ordering protection queues registration
           reregistration resizing retries revocation sharing staging states survival windows
           xrc""".split()
NOT_BETWEEN_HOSTS = [
    # They address by LID, or expect an SL, InfiniBand's GRH or none.
    "receiver_learns_the_route*", "completion_is_enough_to_reply*", "many_handles_stay_distinct",
    "invalid_address_is_refused", "one_qp_reaches_many", "misaddressed_datagram_vanishes",
    "wrong_qkey_is_dropped_and_counted", "fields_of_a_datagram", "inline_data_needs_no_key?*UD?",
    "misaddressed_request_times_out?WRONG_LID?",
    # A packet of RC does not name the QP that sent it.
    "misaddressed_request_times_out?TAKEN_BY_ANOTHER?",
    # They take a message to have arrived, or been dropped, as soon as it has been sent.
    "error_state_flushes_receives?*_U[CD]?",
    "uc_does_not_wait_for_a_receive", "datagram_without_a_receive_vanishes*",
    # They reconnect with the same PSNs, while old packets may be on their way.
    "reset_qp_starts_afresh*", "reset_drops_waiting_sends",
    # An XRC domain belongs to one host.
    "open_flags_act_on_the_inode", "opened_target_outlives_its_creator*",
    "target_ends_with_its_last_handle",
]


class Case(hosts.Case):
    def run_program(self, path, gid, *options, **env):
        """Runs a test program on a, whose peers go to b."""
        return self.finish(self.a.run(TREE / "tests" / path, options=options,
                                      TEST_PEER_HOST=str(self.b.pid), TEST_GID_INDEX=str(gid),
                                      **env))

    def hold_both(self):
        self.a.hold()
        self.b.hold()

    def run_verbs(self, names, gid, memory, divisor):
        for name in names:
            with self.subTest(name, gid=gid, memory=memory):
                self.run_program(f"verbs/{name}", gid, "--memory", memory, TEST_DIVISOR=divisor,
                                 TEST_SKIP=f"@({'|'.join(NOT_BETWEEN_HOSTS)})")

    def perftest(self, line, gid):
        with self.subTest(line, gid=gid):
            client, _ = self.serve_and_call(PERFTEST_PORT, *line.split(), "-F", "-n", "100",
                                            "-x", str(gid))
            self.assertRegex(client.stdout, r"\n \d+ +\d+00 ")

    def stream(self, gid, divisor):
        relay = self.join_by_relay(5, mtu=1500)
        self.hold_both()
        print(self.run_program("roce/stream", gid, TEST_DIVISOR=divisor).stdout)
        seen, *mistreated = map(int, self.finish(relay).stdout.split())
        print(f"{seen} packets; lost, doubled and held back: {mistreated}")
        for count in mistreated:
            self.assertGreater(count, 0.045 * seen)
        requester, responder = self.a.errors(), self.b.errors()
        for name in "packet_seq_err", "req_stray_answer":
            self.assertGreater(requester[name], 0, name)
        for name in "duplicate_request", "out_of_sequence":
            self.assertGreater(responder[name], 0, name)
        self.assertEqual(requester["rx_icrc_encapsulated"] + responder["rx_icrc_encapsulated"], 0)


class Packets(Case):
    def test_ipv4(self):
        self.join()
        self.a.hold()
        self.run_program("roce/packets", IPV4_GID)
        self.assertEqual(self.a.errors()["rx_icrc_encapsulated"], 1)

    def test_ipv6(self):
        self.join()
        self.run_program("roce/packets", IPV6_GID)

    @staticmethod
    def without_what_a_socket_hides(packet):
        """That is the Ethernet addresses, and the UDP checksum."""
        udp = 14 + (20 if packet[14] >> 4 == 4 else 40)
        return packet[12:udp + 6] + packet[udp + 8:]

    def test_capture_and_counters_show_what_is_on_the_cable(self):
        cable, captured = self.scratch / "cable.pcap", self.scratch / "captured.pcap"
        relay = self.join_by_relay(0, cable, mtu=1500)
        self.a.hold()
        capture = self.a.start(self.softhca, "capture", captured)
        self.assertEqual(capture.stderr.readline(), "softhca: capturing\n")
        for gid in IPV4_GID, IPV6_GID:
            self.serve_and_call(PERFTEST_PORT, "ibv_rc_pingpong", "-c", "-e", "-n", "10",
                                "-s", "10000", "-g", str(gid))
        counted = self.finish(self.a.run("cat", f"{PORT}/counters/port_xmit_packets",
                                         f"{PORT}/counters/port_rcv_packets"))
        self.assertEqual(counted.stdout.split(), ["200", "200"])
        self.finish(relay)
        capture.send_signal(signal.SIGINT)
        self.finish(capture)

        packets = list(records(cable))
        self.assertGreater(len(packets), 400)
        self.assertTrue(all(icrc_is_right(packet, True) for packet in packets))
        identifications = {packet[19] for packet in packets if packet[14] >> 4 == 4}
        self.assertLessEqual(set(range(9)), identifications)
        real, shown = (Counter(map(self.without_what_a_socket_hides, records(file)))
                       for file in (cable, captured))
        self.assertEqual(real, shown)


class Traffic(Case):
    def test_perftest(self):
        self.join(mtu=1500)
        self.hold_both()
        self.perftest("ib_write_bw -N -q 8", IPV4_GID)
        self.perftest("ib_read_bw -N", IPV6_GID)
        self.perftest("ib_atomic_bw -N", IPV4_GID)
        self.perftest("ib_send_lat -e", IPV6_GID)
        self.assertEqual([host.errors()["rx_overflow"] for host in (self.a, self.b)], [0, 0])

    def test_daemons_sleep_once_packets_stop(self):
        self.join()
        self.hold_both()
        self.perftest("ib_send_lat -e", IPV4_GID)
        for host in self.a, self.b:
            pid = daemon_pid(host.fabric)
            wait_for(lambda: process_status(pid)["State"].startswith("S"), f"{host.name} to sleep")

    def test_bad_cable(self):
        self.stream(IPV4_GID, "100")

    def test_shaped_link(self):
        self.join(mtu=1500)
        self.hold_both()
        self.a.softhca("link", "default", "--rate", "1Gb", "--delay", "100us", "--loss", "1%")
        self.run_program("roce/stream", IPV6_GID, TEST_DIVISOR="200")
        self.assertGreater(self.a.errors()["port_rcv_errors"], 0)
        self.assertGreater(self.b.errors()["out_of_sequence"], 0)

    def test_outages_end_and_are_explained(self):
        self.join()
        self.hold_both()
        notes = self.run_program("roce/outages", IPV4_GID, "--explain").stderr
        failed = "IBV_WC_RETRY_EXC_ERR after 3 retries: "
        for note in [failed + "no answer came from the other host",
                     failed + "the sender's link is down",
                     failed + "there is no route to its dgid",
                     failed + "it is larger than the MTU of the route",
                     failed + "only a RoCE v2 GID, at an odd index, reaches other hosts",
                     failed + "the PSNs differ",
                     "as when sq_psn is below the receiver's rq_psn",
                     "IBV_WC_REM_ACCESS_ERR: the peer on another host refuses the rkey",
                     "was refused with IBV_EVENT_QP_ACCESS_ERR",
                     "a packet from another host was dropped: the QP is not yet in RTR"]:
            self.assertIn(note, notes)
        self.assertGreater(self.a.errors()["tx_failed"], 0)


class Verbs(Case):
    def test_verbs(self):
        self.join()
        self.hold_both()
        self.run_verbs(VERBS, IPV4_GID, "map", "50")
        self.run_verbs(["opcodes", "datagrams"], IPV6_GID, "copy", "50")


class Sequences(Case):
    """tests/property, with one of its two contexts on each host."""

    def run_sequences(self, *link):
        self.join()
        self.hold_both()
        chosen = {name: os.environ[name] for name in ["TEST_SEED", "TEST_SEQUENCES"]
                  if name in os.environ}
        process = self.a.run(TREE / "tests/property/property", *link, **chosen,
                             TEST_PEER_HOST=str(self.b.pid), TEST_GID_INDEX=str(IPV6_GID))
        # It takes as long as it has sequences, and limits each of its waits itself.
        out, err = process.communicate()
        print(out, err)
        self.assertEqual(process.returncode, 0)

    def test_plain(self):
        self.run_sequences()

    def test_lossy(self):
        self.run_sequences("lossy")


class Long(Case):
    def test_verbs(self):
        self.join()
        self.hold_both()
        for gid, memory in (IPV4_GID, "copy"), (IPV6_GID, "map"):
            self.run_verbs(VERBS, gid, memory, "1")

    def test_perftest(self):
        self.join()
        lines = [f"ib_{operation}_{kind}" for operation in ("send", "write", "read", "atomic")
                 for kind in ("bw", "lat")]
        for gid in IPV4_GID, IPV6_GID:
            for line in [*lines, "ib_write_bw -b -q 64", "ib_write_lat -c UC", "ib_send_lat -c UD",
                         "ib_send_bw -c XRC"]:
                self.perftest(line, gid)

    def test_a_million_messages_on_a_bad_cable(self):
        self.stream(IPV4_GID, "1")
