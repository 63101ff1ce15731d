# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock perftest on the hosted driver, beside the machine's limits and UCX's shared memory."""

import os
import sys
from functools import partial

import programs
from compare import Comparison, Measure, options, report

PINGS = 300_000
WAKE_UPS = 20_000
SMALL_MESSAGES = 5_000_000
LARGE = 64 << 10
LARGE_MESSAGES = 60_000


def figure(*command: str) -> Measure:
    return lambda: float(programs.output_of(command))


def link_comparisons(softhca: str) -> list[Comparison]:
    """What a shaped link gives, beside what it was set to."""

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
        one_second = int(gigabits * 1e9 / 8 / LARGE)
        measure = shaped(f"--rate {gigabits}Gb --delay {delay}", lambda: 8 * (
            programs.gigabytes_per_second(program, LARGE, one_second)))
        return Comparison(f"link, {program}" + (f", {delay}" if delay != "0" else ""), "Gb/s",
                          measure, "its rate", lambda: gigabits, at_least=0.9)

    def round_trip(delay_us: int) -> Comparison:
        measure = shaped(f"--delay {delay_us}us", lambda: (
            programs.latency_ns("ib_read_lat", 500_000 // delay_us) / 1e3))
        return Comparison("link, ib_read_lat", "us", measure, "two delays", lambda: 2 * delay_us,
                          at_most=1.1)

    return [rate("ib_write_bw", 1), rate("ib_write_bw", 10), rate("ib_read_bw", 10),
            rate("ib_write_bw", 10, "1ms"), round_trip(50), round_trip(1000)]


def comparisons(built: str, line: Measure) -> list[Comparison]:
    on_one_core = "taskset", "-c", programs.cores()[1]
    copy_rate = figure(*on_one_core, f"{built}/limits", "memcpy", str(LARGE))

    def memcpy() -> float:
        return copy_rate() / 1e9

    def latency(program: str) -> tuple[str, str, Measure]:
        return f"{program}, 8 B", "ns", partial(programs.latency_ns, program, PINGS)

    def rate(program: str) -> tuple[str, str, Measure]:
        return (f"{program}, 8 B", "M/s",
                partial(programs.million_messages_per_second, program, SMALL_MESSAGES))

    def bandwidth(program: str) -> tuple[str, str, Measure]:
        return (f"{program}, 64 KiB", "GB/s",
                partial(programs.gigabytes_per_second, program, LARGE, LARGE_MESSAGES))

    def ucx_latency(test: str) -> tuple[str, Measure]:
        return f"UCX {test}", partial(programs.ucx_latency_ns, test, PINGS)

    def ucx_rate(test: str) -> tuple[str, Measure]:
        return (f"UCX {test}",
                partial(programs.ucx_million_messages_per_second, test, SMALL_MESSAGES))

    return [
        Comparison(*latency("ib_write_lat"), "cache line", line, at_most=1.5),
        Comparison(*latency("ib_send_lat"), "cache line", line, at_most=2.5),
        Comparison(*bandwidth("ib_write_bw"), "memcpy", memcpy, at_least=0.8),
        Comparison(*bandwidth("ib_read_bw"), "memcpy", memcpy, at_least=0.8),
        Comparison(*bandwidth("ib_send_bw"), "memcpy", memcpy, at_least=0.8),
        Comparison(*rate("ib_write_bw"), *ucx_rate("put_bw"), at_least=0.45),
        Comparison("ib_send_lat -e, 8 B", "ns",
                   partial(programs.latency_ns, "ib_send_lat", WAKE_UPS, "-e"),
                   "eventfd", figure(f"{built}/limits", "wake", *programs.cores()), at_most=1.5),
        Comparison("window bind, invalidate", "ns",
                   figure(*on_one_core, f"{built}/windows", "window"),
                   "8 B write", figure(*on_one_core, f"{built}/windows", "write"), at_most=5),
        Comparison(*latency("ib_write_lat"), *ucx_latency("put_lat")),
        Comparison(*latency("ib_send_lat"), *ucx_latency("am_lat")),
        Comparison(*rate("ib_send_bw"), *ucx_rate("am_bw")),
        *link_comparisons(f"{built}/../bin/softhca"),
    ]


def main() -> int:
    chosen = options(__doc__)
    if len(set(programs.cores())) < 2:
        sys.exit("bench: two cores are needed")
    line = figure(f"{chosen.programs}/limits", "line", *programs.cores())
    return report(comparisons(chosen.programs, line), chosen, line)


if __name__ == "__main__":
    sys.exit(main())
