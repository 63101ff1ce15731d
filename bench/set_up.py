# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What it costs to start a program, and to register memory."""

import shutil
import time
from statistics import median

import programs
from compare import Comparison, Row
from programs import Measure

# The daemons of one measurement have left by then.
LINGER = 0.25


def registrations(built: str) -> list[Row]:
    one_way = programs.figure(f"{built}/limits", "socket", *programs.cores())

    def loop(kind: str, name: str) -> Comparison:
        pair = programs.figure(f"{built}/registrations", kind)
        return Comparison(f"register 64 KiB, {name}", "us", lambda: pair() / 1e3,
                          "socket round trip", lambda: 2 * one_way() / 1e3, at_most=4)

    def fresh() -> float:
        return programs.figure(f"{built}/registrations", "fresh")() / 1e3

    def lasting(resident_mib: int) -> Measure:
        nanoseconds = programs.figure(f"{built}/lasting", str(resident_mib))
        return lambda: nanoseconds() / 1e3

    return [loop("same", "one buffer"), loop("fresh", "fresh buffers"),
            loop("threaded", "threads"), loop("shared", "a memfd"),
            Comparison("register 64 KiB, migrating each time", "us",
                       programs.with_variables(fresh, SOFTHCA_MEMORY="map"), "in auto mode", fresh,
                       placed=False),
            Comparison("register and move 64 KiB, 3 GiB resident", "us", lasting(3072),
                       "30 MiB resident", lasting(30), at_most=1.5, placed=False)]


def starts(built: str) -> list[Row]:
    def start(*wrapper: str, program: str) -> Measure:
        def measure() -> float:
            time.sleep(LINGER)
            times = programs.output_of(["env", "-i", f"{built}/starts", *wrapper,
                                        shutil.which(program) or program])
            return median(map(float, times.split())) / 1e3

        return measure

    cold = f"{built}/../bin/softhca", "run", "--private", "--"
    bare = start(program="true")
    return [Comparison("cold start, true", "us", start(*cold, program="true"), "true", bare,
                       at_most=20, placed=False),
            Comparison("cold start, ibv_devices", "us", start(*cold, program="ibv_devices"),
                       "true", bare, placed=False)]


def rows(built: str) -> list[Row]:
    return registrations(built) + starts(built)
