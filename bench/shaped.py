# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a shaped link gives, beside what it was set to."""

import os

import programs
from compare import Comparison, Row
from programs import Measure

LARGE = 64 << 10


def rows(built: str) -> list[Row]:
    softhca = f"{built}/../bin/softhca"

    def shaped(shape: str, measure: Measure) -> Measure:
        def measure_shaped() -> float:
            # Looking at the device keeps the daemon, and so the shape, alive.
            os.listdir("/sys/class/infiniband")
            programs.output_of([softhca, "link", "--json", "default", *shape.split()])
            try:
                return measure()
            finally:
                programs.output_of([softhca, "link", "--json", "default", "clear"])

        return measure_shaped

    def rate(program: str, gigabits: int, delay: str = "0") -> Comparison:
        half_a_second = int(gigabits * 1e9 / 8 / LARGE / 2)
        measure = shaped(f"--rate {gigabits}Gb --delay {delay}", lambda: 8 * (
            programs.gigabytes_per_second(program, LARGE, half_a_second)))
        return Comparison(f"link, {program}" + (f", {delay}" if delay != "0" else ""), "Gb/s",
                          measure, "its rate", lambda: gigabits, at_least=0.9, rounds=3,
                          placed=False)

    def round_trip(delay_us: int) -> Comparison:
        measure = shaped(f"--delay {delay_us}us", lambda: (
            programs.latency_ns("ib_read_lat", 200_000 // delay_us) / 1e3))
        return Comparison("link, ib_read_lat", "us", measure, "two delays", lambda: 2 * delay_us,
                          at_most=1.1, rounds=3, placed=False)

    return [rate("ib_write_bw", 1), rate("ib_write_bw", 10), rate("ib_read_bw", 10),
            rate("ib_write_bw", 10, "1ms"), round_trip(50), round_trip(1000)]
