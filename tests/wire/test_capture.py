# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""softhca capture, as tshark reads it."""

import os
import re
import signal
import struct
import subprocess
import time
import zlib
from pathlib import Path
from typing import Iterator

import fabric
from harness import TIMEOUT, TREE, Argument, Process

Packet = dict[str, str]

SCRIPT = TREE / "tests/wire/test-wire-script"
FIELDS = ["_ws.malformed", "_ws.expert.severity", "frame.len", "frame.time_epoch",
          "frame.protocols", "ip.dst", "ip.checksum.status", "ipv6.dst", "udp.dstport",
          *(f"infiniband.{name}" for name in """
            lrh.slid lrh.dlid lrh.sl lrh.pktlen grh.paylen grh.tclass bth.opcode bth.psn bth.se
            bth.a bth.padcnt bth.p_key bth.destqp reth.va reth.dmalen aeth.syndrome aeth.msn immdt
            ieth deth.q_key deth.srcqp atomiceth.swapdt atomiceth.cmpdt
            atomicacketh.origremdt""".split())]
WARNING = 0x600000
ACK, RNR_NAK, SEQUENCE_NAK, INVALID_REQUEST_NAK, ACCESS_NAK = 0x1f, 0x2c, 0x60, 0x61, 0x62
FIRST = 0xfffffe

# Each packet of script.c: its opcode, its PSN counted from the first, and fields that it must have.
SCRIPTED = [
    (0, 0, {"bth.se": 0, "bth.a": 0, "bth.p_key": 0xffff}), (1, 1, {}),
    (2, 2, {"bth.se": 1, "bth.a": 1, "bth.padcnt": 3}),
    (17, 2, {"aeth.syndrome": ACK, "aeth.msn": 1}),
    (5, 3, {"immdt": 0x11223344}), (17, 3, {"aeth.msn": 2}),
    (6, 4, {"reth.dmalen": 3000}), (7, 5, {}), (8, 6, {}), (17, 6, {}),
    (6, 7, {"reth.dmalen": 1026}), (9, 8, {"immdt": 0x11223344, "bth.padcnt": 2}),
    (17, 7, {"aeth.msn": 3}), (17, 8, {"aeth.msn": 4}),
    (10, 9, {"reth.dmalen": 0}), (17, 9, {}),
    (12, 10, {"reth.dmalen": 2500}), (13, 10, {"aeth.syndrome": ACK}), (14, 11, {}), (15, 12, {}),
    (12, 13, {"reth.dmalen": 16}), (16, 13, {}),
    (20, 14, {"atomiceth.swapdt": 7}), (18, 14, {"atomicacketh.origremdt": 0}),
    (19, 15, {"atomiceth.swapdt": 9, "atomiceth.cmpdt": 7}),
    (18, 15, {"atomicacketh.origremdt": 7, "aeth.msn": 9}),
    (23, 0, {}), (17, 0, {}),
    (4, 0, {}), (17, 0, {"aeth.syndrome": RNR_NAK}),
    (4, 0, {}), (17, 0, {"aeth.syndrome": RNR_NAK}),
    (10, 0, {}), (17, 0, {"aeth.syndrome": ACCESS_NAK}),
    (4, 0, {}), (17, 0, {"aeth.syndrome": INVALID_REQUEST_NAK}),
    (38, 0, {"reth.dmalen": 1100, "bth.a": 0}), (40, 1, {}), (36, 2, {}),
    (100, 0, {"deth.q_key": 0x1234abcd}), (101, 1, {"immdt": 0x11223344, "bth.padcnt": 3}),
    (164, 0, {}), (177, 0, {}),
]


def number(packet: Packet, field: str) -> int:
    text = packet[field].split(",")[-1]
    return int(text, 16 if field in ("immdt", "ieth") else 0)


def records(file: Path) -> Iterator[bytes]:
    content, start = file.read_bytes(), 24
    while start < len(content):
        [length] = struct.unpack_from("I", content, start + 8)
        yield content[start + 16:start + 16 + length]
        start += 16 + length
    assert start == len(content), "the last packet is cut short"


def icrc_is_right(packet: bytes, ethernet: bool) -> bool:
    """Sets the bits that may change on the way, as the specification lists them."""
    is_local = not ethernet and packet[17] & 3 == 2
    body = bytearray(b"\xff" * 8 + packet[14:] if ethernet else packet[16:-2])
    if is_local:
        masks = {0: 0xf0, 8 + 4: 0xff}
    elif body[8] >> 4 == 4:
        masks = dict.fromkeys([9, 16, 18, 19, 34, 35, 36 + 4], 0xff)
    else:
        rest = [54, 55, 56 + 4] if body[14] == 17 else [48 + 4]
        masks = {8: 0x0f, **dict.fromkeys([*range(8), 9, 10, 11, 15, *rest], 0xff)}
    for index, mask in masks.items():
        body[index] |= mask
    return zlib.crc32(body[:-4]) == int.from_bytes(body[-4:], "little")


class Case(fabric.Case):
    def setUp(self) -> None:
        super().setUp()
        self.file = self.scratch / "a capture.pcap"

    def read_error_line(self, process: Process) -> str:
        assert process.stderr
        return process.stderr.readline()

    def capture(self, *arguments: Argument) -> Process:
        process = self.start([self.softhca, "capture", *(arguments or [self.file])])
        self.assertEqual(self.read_error_line(process), "softhca: capturing\n")
        return process

    def interrupt(self, capture: Process) -> int:
        """Gives the count of packets that it reports."""
        capture.send_signal(signal.SIGINT)
        return int(self.finish(capture).stderr.split()[-1])

    def decode(self) -> list[Packet]:
        """Nothing may be malformed, or draw a warning."""
        output = subprocess.run(
            ["tshark", "-n", "-r", self.file, "--disable-protocol", "rpcordma",
             "-o", "ip.check_checksum:TRUE", "-o", "udp.ignore_ipv6_zero_checksum:TRUE",
             "-T", "fields", *(word for field in FIELDS for word in ("-e", field))],
            env={**self.env, "HOME": str(self.scratch)}, capture_output=True, text=True,
            timeout=TIMEOUT, check=True).stdout
        names = [field.removeprefix("infiniband.") for field in FIELDS]
        packets = [dict(zip(names, line.split("\t"))) for line in output.splitlines()]
        for packet in packets:
            self.assertEqual(packet["_ws.malformed"], "", packet)
            for severity in filter(None, packet["_ws.expert.severity"].split(",")):
                self.assertLess(int(severity), WARNING, packet)
        return packets


class Packets(Case):
    def capture_scripts(self, *runs: list[str]) -> list[list[Packet]]:
        self.start_daemon()
        capture, start = self.capture(), time.time()
        for arguments in runs:
            self.call("run", "--", SCRIPT, *arguments)
        count = self.interrupt(capture)
        packets = self.decode()
        self.assertEqual([count, len(packets)], [len(runs) * len(SCRIPTED)] * 2)
        for packet, (opcode, psn, fields) in zip(packets, SCRIPTED * len(runs)):
            wanted = {"bth.opcode": opcode, "bth.psn": (FIRST + psn) % 2**24, **fields}
            self.assertEqual({field: number(packet, field) for field in wanted}, wanted, packet)
            self.assertTrue(start - 1 < float(packet["frame.time_epoch"]) < time.time() + 1)
        for record in records(self.file):
            self.assertTrue(icrc_is_right(record, "SOFTHCA_LINK_LAYER" in self.env))
        self.assertIn(b"x" * 1024, next(records(self.file)))
        return [packets[i:i + len(SCRIPTED)] for i in range(0, count, len(SCRIPTED))]

    def test_infiniband(self) -> None:
        local, routed = self.capture_scripts([], ["0"])
        self.assertEqual([number(packet, "frame.len") - 26 for packet in local[:3]],
                         [1024, 1024, 456])
        self.assertEqual(number(local[6], "reth.va") % 4096, 0x40)
        for packet in local + routed:
            self.assertEqual([number(packet, f"lrh.{name}") for name in ("slid", "dlid", "sl")],
                             [1, 1, 3])
            self.assertEqual(4 * number(packet, "lrh.pktlen") + 2, number(packet, "frame.len"))
        for packet in routed:
            self.assertEqual(number(packet, "grh.paylen") + 50, number(packet, "frame.len"))
            self.assertEqual(number(packet, "grh.tclass"), 0x20)

    def test_ethernet(self) -> None:
        self.env["SOFTHCA_LINK_LAYER"] = "ethernet"
        version_1, ipv6, ipv4 = self.capture_scripts(["0"], ["1"], ["3"])
        for packet in version_1:
            self.assertRegex(packet["frame.protocols"], "^eth:ethertype:infiniband")
        for packet in ipv6:
            self.assertEqual([packet["ipv6.dst"][:4], packet["udp.dstport"]], ["fe80", "4791"])
        for packet in ipv4:
            self.assertEqual([packet["ip.checksum.status"], packet["udp.dstport"]], ["1", "4791"])

    def test_a_loss_shows_as_a_nak_and_a_repeat(self) -> None:
        self.start_daemon()
        self.add_nodes("a", "b")
        self.call("link", "b", "--loss", "3%")
        capture = self.capture()
        self.run_pair("ib_send_bw -F -e -n 20 -s 50000 --qp-timeout 12")
        self.interrupt(capture)
        packets = self.decode()
        naks = [packet for packet in packets if packet["aeth.syndrome"] == str(SEQUENCE_NAK)]
        sent = [packet["bth.psn"] for packet in packets if packet["bth.opcode"] != "17"]
        self.assertTrue(naks)
        for nak in naks:
            self.assertEqual(nak["lrh.slid"], packets[0]["lrh.dlid"])
            self.assertGreater(sent.count(nak["bth.psn"]), 1)
        self.assertEqual(len(set(sent)), 20 * 13)


class Command(Case):
    # 32 MiB in 8192 packets, and an acknowledgement for each 16 of them.
    FLOOD = "ib_write_bw -F -s 65536 -n 512"
    FLOOD_PACKETS = 8192 + 512

    def test_mistakes(self) -> None:
        self.assert_refused("softhca daemon", "capture", self.file)
        self.assertFalse(self.file.exists())
        self.start_daemon()
        self.assert_refused("name a file", "capture")
        self.assert_refused("--count must be a whole number", "capture", "-c", "0", self.file)
        self.assert_refused("No such file", "capture", self.scratch / "missing/file")
        self.assert_refused("No space left", "capture", "/dev/full")

    def test_a_count_ends_it_and_the_direct_path_returns(self) -> None:
        self.start_daemon()
        self.start_pair("ib_write_bw -F -s 4096 -D 600")
        self.wait_for_traffic("direct")
        with self.file.open("wb") as file:
            subprocess.run([self.softhca, "capture", "--count", "1000", "-"], env=self.env,
                           stdout=file, stderr=subprocess.DEVNULL, timeout=TIMEOUT, check=True)
        self.assertEqual(len(list(records(self.file))), 1000)
        self.wait_for_traffic("direct")

    def test_a_killed_capture_leaves_nothing_behind(self) -> None:
        self.start_daemon()
        self.start_pair("ib_write_bw -F -s 64 -D 600")
        capture = self.capture(os.devnull)
        self.wait_for_traffic("driver")
        capture.kill()
        self.wait_for_traffic("direct")

    def test_two_at_once_until_the_daemon_ends(self) -> None:
        self.start_daemon()
        files = [self.file, self.scratch / "second"]
        captures = [self.capture(file) for file in files]
        self.call("run", "--", SCRIPT)
        self.daemon.terminate()
        for capture, file in zip(captures, files):
            self.finish(capture)
            self.assertEqual(len(list(records(file))), len(SCRIPTED))

    def test_a_slow_reader_misses_nothing(self) -> None:
        self.start_daemon()
        capture = self.capture("-")
        assert capture.stdout
        output, size = capture.stdout.fileno(), 0
        server, client = self.start_pair(self.FLOOD)
        while client.poll() is None and size < 16 << 20:
            size += len(os.read(output, 1 << 16))
            time.sleep(0.002)
        with subprocess.Popen(["cat"], stdin=output, stdout=subprocess.DEVNULL):
            self.finish(client)
            self.finish(server)
            capture.send_signal(signal.SIGINT)
            self.assertEqual(capture.wait(TIMEOUT), 0)
        self.assertEqual(self.read_error_line(capture).split()[-1], str(self.FLOOD_PACKETS))

    def test_a_stopped_reader_is_told_what_it_missed(self) -> None:
        self.start_daemon()
        capture = self.capture()
        capture.send_signal(signal.SIGSTOP)
        self.run_pair(self.FLOOD)
        capture.send_signal(signal.SIGINT)
        capture.send_signal(signal.SIGCONT)
        captured, missed = map(int, re.findall(r"\d+", self.finish(capture, 125).stderr))
        self.assertEqual(captured, len(list(records(self.file))))
        self.assertEqual(captured + missed, self.FLOOD_PACKETS)
