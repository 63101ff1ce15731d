# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Many QPs, regions and processes beside few, and two processes on one core."""

import re
import subprocess
from dataclasses import dataclass
from functools import cache, partial
from statistics import median
from typing import Callable, NamedTuple

import programs
from compare import Comparison, Row, steady_rounds
from programs import RunFailed

ROUND_TRIPS = 20_000


class Size(NamedTuple):
    processes: int = 2
    qps: int = 1
    regions: int = 0


class Crowd:
    """A run of crowd.c, with a daemon of its own and the usual limit on descriptors."""

    def __init__(self, built: str, size: Size) -> None:
        self.process = subprocess.Popen(
            ["prlimit", "--nofile=1024:", f"{built}/../bin/softhca", "run", "--private", "--",
             f"{built}/crowd", *map(str, size), *programs.cores()],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.set_up_s, self.memory = self.figures()

    def figures(self) -> list[float]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise RunFailed(f"crowd ended with status {self.process.wait()}")
        return [float(word) for word in line.split()]

    def latency_ns(self) -> float:
        print(file=self.process.stdin, flush=True)
        return self.figures()[0]

    def tear_down_s(self) -> float:
        assert self.process.stdin
        with self.process:
            self.process.stdin.close()
            return self.figures()[0]


@dataclass
class Costs:
    set_up_ms: float
    tear_down_ms: float
    memory_mib: float


@dataclass
class Survey:
    costs: Costs
    latency_ns: float
    lone_latency_ns: float


def costs_of(crowd: Crowd) -> Costs:
    return Costs(crowd.set_up_s * 1e3, crowd.tear_down_s() * 1e3, crowd.memory / programs.MIB)


@cache
def survey(built: str, size: Size) -> Survey:
    """A large crowd takes seconds to set up, so all its rows come from one."""
    lone, crowd = Crowd(built, Size()), Crowd(built, size)
    rounds = steady_rounds(Comparison("", "", crowd.latency_ns, "", lone.latency_ns), 9,
                           programs.cache_line(built))
    lone.tear_down_s()
    costs = costs_of(crowd)
    if not rounds:
        raise RunFailed("the cores kept moving")
    middle = sorted(rounds, key=lambda item: item.value / item.yardstick)[len(rounds) // 2]
    return Survey(costs, middle.value, middle.yardstick)


@cache
def samples(built: str, size: Size) -> list[Costs]:
    return [costs_of(Crowd(built, size)) for _ in range(1 if size.regions else 3)]


def latency(built: str, name: str, size: Size) -> Comparison:
    return Comparison(f"{name}, latency", "ns", lambda: survey(built, size).latency_ns,
                      "a lone QP", lambda: survey(built, size).lone_latency_ns, at_most=1.2,
                      rounds=1, placed=False)


def growth(built: str, name: str, size: Size, tenth: Size) -> list[Comparison]:
    def row(what: str, unit: str, cost: Callable[[Costs], float]) -> Comparison:
        return Comparison(f"{name}, {what}", unit, lambda: cost(survey(built, size).costs),
                          "a tenth as many", lambda: median(map(cost, samples(built, tenth))),
                          at_most=12, rounds=1, placed=False)

    return [latency(built, name, size), row("set-up", "ms", lambda costs: costs.set_up_ms),
            row("tear-down", "ms", lambda costs: costs.tear_down_ms),
            row("memory", "MiB", lambda costs: costs.memory_mib)]


def one_core_latency_ns(*options: str) -> float:
    core = programs.cores()[1]
    output = programs.client_output(
        ["ibv_rc_pingpong", "-s", "8", "-n", str(ROUND_TRIPS), *options], (core, core))
    found = re.search(r"([\d.]+) usec/iter", output)
    if not found:
        raise RunFailed(f"ibv_rc_pingpong printed no time:\n{output}")
    return float(found[1]) * 1e3 / 2


def rows(built: str) -> list[Row]:
    qps = Size(qps=16_000)
    return [
        *growth(built, "16,000 QPs", qps, Size(qps=1_600)),
        Comparison("16,000 QPs, memory of each", "KiB",
                   lambda: survey(built, qps).costs.memory_mib * 1024 / (2 * qps.qps),
                   "its bound", lambda: 16, at_most=1, rounds=1, placed=False),
        *growth(built, "100,000 regions", Size(regions=100_000), Size(regions=10_000)),
        latency(built, "64 processes", Size(processes=64)),
        Comparison("ibv_rc_pingpong on one core", "ns", one_core_latency_ns, "the same with -e",
                   partial(one_core_latency_ns, "-e"), at_most=3, rounds=3, placed=False),
    ]
