# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A connection manager on another host that says just what a test tells it to, over IPv4."""

import socket
import struct
import zlib
from typing import Any

from harness import TIMEOUT

PORT = 4791
IP_MTU_DISCOVER, IP_PMTUDISC_DO = 10, 2
KINDS = "REQ MRA REJ REP RTU DREQ DREP SIDR_REQ SIDR_REP".split()
TCP_SPACE, UDP_SPACE = 0x0106 << 16, 0x0111 << 16

# Each field's first byte after the header, its first bit, and its width.
IDS = {"sender": (0, 0, 32), "receiver": (4, 0, 32)}
LAYOUTS = {
    "REQ": {"sender": (0, 0, 32), "service": (8, 0, 64), "guid": (16, 0, 64), "qpn": (32, 0, 24),
            "responder": (35, 0, 8), "initiator": (39, 0, 8), "transport": (43, 5, 2),
            "psn": (44, 0, 24), "retry": (47, 5, 3), "pkey": (48, 0, 16), "mtu": (50, 0, 4),
            "rnr": (50, 5, 3), "sgid": (56, 0, 128), "dgid": (72, 0, 128), "timeout": (95, 0, 5)},
    "MRA": {**IDS, "subject": (8, 0, 2)},
    "REJ": {**IDS, "subject": (8, 0, 2), "reason": (10, 0, 16), "guid": (12, 0, 64)},
    "REP": {**IDS, "qpn": (12, 0, 24), "psn": (20, 0, 24), "responder": (24, 0, 8),
            "initiator": (25, 0, 8), "rnr": (27, 0, 3)},
    "RTU": IDS,
    "DREQ": {**IDS, "qpn": (8, 0, 24)},
    "DREP": IDS,
    "SIDR_REQ": {"sender": (0, 0, 32), "pkey": (4, 0, 16), "service": (8, 0, 64)},
    "SIDR_REP": {"receiver": (0, 0, 32), "status": (4, 0, 8), "qpn": (8, 0, 24),
                 "service": (12, 0, 64), "qkey": (20, 0, 32)},
}
HEADER = {"version": (-24, 0, 8), "class_": (-23, 0, 8), "class_version": (-22, 0, 8),
          "method": (-21, 0, 8), "transaction": (-16, 0, 64), "attribute": (-8, 0, 16)}
DATA_SIZES = {"REQ": 92, "REJ": 148, "REP": 196, "SIDR_REQ": 216, "SIDR_REP": 136}


def shift_of(byte: int, bit: int, width: int) -> int:
    return 8 * (232 - byte) - bit - width


def gid(address: str) -> int:
    return 0xffff << 32 | int.from_bytes(socket.inet_aton(address), "big")


def ip_header(source: str, destination: str) -> bytes:
    return struct.pack("!BBH12x4s12x4s", 0, 0x40, 1000, socket.inet_aton(source),
                       socket.inet_aton(destination))


class Peer:
    def __init__(self, address: str, partner: str) -> None:
        self.address, self.partner = address, partner
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.settimeout(TIMEOUT)
        self.socket.setsockopt(socket.SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
        self.socket.bind((address, PORT))

    def say(self, kind: str, data: bytes = b"", **fields: int) -> None:
        layout = {**HEADER, **LAYOUTS[kind]}
        fields = {"version": 1, "class_": 7, "class_version": 2, "method": 3,
                  "attribute": 0x10 + KINDS.index(kind), **fields}
        mad = int.from_bytes(data.ljust(DATA_SIZES.get(kind, 0), b"\0"), "big")
        mad += sum(value << shift_of(*layout[name]) for name, value in fields.items())
        packet = struct.pack("!BxHIIII", 0x64, 0xffff, 1, 0, 0x80010000, 1)
        packet += mad.to_bytes(256, "big")
        invariant = struct.pack(
            "!qBbHHHbBh4s4sHHHh", -1, 0x45, -1, len(packet) + 32, 0, 0x4000, -1, 17, -1,
            socket.inet_aton(self.address), socket.inet_aton(self.partner),
            PORT, PORT, len(packet) + 12, -1)
        icrc = zlib.crc32(invariant + packet[:4] + b"\xff" + packet[5:])
        self.socket.sendto(packet + struct.pack("<I", icrc), (self.partner, PORT))

    def request(self, sender: int, port: int, **fields: Any) -> None:
        self.say("REQ", **{
            "sender": sender, "transaction": sender, "service": TCP_SPACE | port, "qpn": sender,
            "pkey": 0xffff, "mtu": 3, "sgid": gid(self.address), "dgid": gid(self.partner),
            "data": ip_header(self.address, self.partner) + b"peer", **fields})

    def hear(self, kind: str, repeated: str = "") -> dict[str, Any]:
        """The next message must be of that kind, after any of the kind that is repeated."""
        heard = repeated
        while heard == repeated:
            mad = self.socket.recv(1000)[20:-4]
            heard = KINDS[mad[17] - 0x10]
        assert heard == kind, f"expected {kind}, and heard {heard}"
        number = int.from_bytes(mad, "big")
        fields = {name: number >> shift_of(*place) & (1 << place[2]) - 1
                  for name, place in {**HEADER, **LAYOUTS[kind]}.items()}
        return {**fields, "data": mad[256 - DATA_SIZES.get(kind, 0):].rstrip(b"\0")}
