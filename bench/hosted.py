# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock perftest on the hosted driver, beside the machine's limits and UCX's shared memory."""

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
    ]


def main() -> int:
    chosen = options(__doc__)
    if len(set(programs.cores())) < 2:
        sys.exit("bench: two cores are needed")
    line = figure(f"{chosen.programs}/limits", "line", *programs.cores())
    return report(comparisons(chosen.programs, line), chosen, line)


if __name__ == "__main__":
    sys.exit(main())
