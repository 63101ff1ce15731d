# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each way of using verbs, beside the plainest way to do the same. The words are surface.c's."""

from typing import Optional

import programs
from compare import Comparison, Row

# Some work, what is added to it, and the most that this may multiply its time by.
Case = tuple[str, str, Optional[float]]

EXTENDED = 1.2
XRC = 1.3

SMALL, LARGE = "bytes=21", "bytes=23456"
WRITE, SEND = f"write {SMALL}", f"send {SMALL}"

INTERFACES: list[Case] = [
    *((work, "wr-ex", EXTENDED) for work in (
        "write", "write batch=11", WRITE, f"{WRITE} batch=11", f"write {LARGE}", f"read {SMALL}",
        "fetch-add", f"{WRITE} imm", f"{WRITE} inline", SEND, f"{SEND} batch=11", f"send {LARGE}",
        f"{SEND} inline", "send bytes=203 inline", f"{SEND} sges=3", f"{SEND} ud", f"{SEND} xrc")),
    *((work, "cq-ex", EXTENDED) for work in (
        WRITE, SEND, f"{SEND} batch=11", f"{SEND} batch=11 idle-thread", f"send {LARGE}")),
]

FEATURES: list[Case] = [
    *((f"{opcode} {size}", feature, None) for size in (SMALL, LARGE) for opcode, feature in (
        ("write", "sges=3"), ("read", "sges=3"), ("send", "sges=3"), ("send", "receive-sges=3"),
        ("write", "uc"), ("send", "uc"), ("send", "srq"), ("write", "window"), ("send", "imm"),
        ("write", "imm"))),
    *((f"{opcode} bytes={size}", "inline", None)
      for opcode in ("write", "send") for size in (21, 203)),
    *((f"send bytes={size}{group}", feature, None) for size in (21, 3001)
      for group, feature in (("", "ud"), (" ud", "grh"), (" ud grh", "multicast"))),
    *((work, "xrc", XRC) for work in (
        "send srq", f"send {LARGE} srq", "send srq copied", "write", f"read {LARGE}", "fetch-add")),
    ("send srq", "xrc=2", XRC),
    (f"{SEND} cq-ex", "timestamps", None),
    (SEND, "events", None),
    (SEND, "idle-thread", None),
    (f"{SEND} idle-thread", "thread-domain", None),
    (f"{SEND} idle-thread", "threads=2", None),
    (f"{WRITE} threads=2", "shared-qp", None),
]


def comparisons(built: str, prefix: str, cases: list[Case]) -> list[Row]:
    def measure(words: str) -> programs.Measure:
        return programs.figure(f"{built}/surface", *words.split())

    return [Comparison(f"{prefix} {work} +{added}", "ns", measure(f"{work} {added}"),
                       "without", measure(work), at_most=at_most, placed=False)
            for work, added, at_most in cases]


def rows(built: str) -> list[Row]:
    connection = programs.figure(f"{built}/surface_cm")
    one_way = programs.figure(f"{built}/limits", "socket", *programs.cores())
    return [*comparisons(built, "surface", INTERFACES + FEATURES),
            Comparison("surface rdma_cm connection", "us", lambda: connection() / 1e3,
                       "socket round trip", lambda: 2 * one_way() / 1e3, placed=False)]


def module_rows(built: str) -> list[Row]:
    """The provider is the same on both drivers, so only what depends on the driver is repeated."""
    return comparisons(built, "module surface", [
        case for case in FEATURES
        if case[1] in ("xrc", "xrc=2", "ud", "srq", "window", "multicast", "events")])
