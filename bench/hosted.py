# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock perftest on the hosted driver, beside the machine's limits and UCX's shared memory."""

import sys
from functools import partial

import programs
from compare import Comparison, Measure, options, report

PINGS = 300_000
SMALL_MESSAGES = 5_000_000
LARGE = 64 << 10
LARGE_MESSAGES = 60_000


def comparisons(line: Measure, memcpy: Measure) -> list[Comparison]:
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
        Comparison(*latency("ib_write_lat"), *ucx_latency("put_lat")),
        Comparison(*latency("ib_send_lat"), *ucx_latency("am_lat")),
        Comparison(*rate("ib_send_bw"), *ucx_rate("am_bw")),
    ]


def main() -> int:
    chosen = options(__doc__)
    if len(set(programs.cores())) < 2:
        sys.exit("bench: two cores are needed")

    def line() -> float:
        return float(programs.output_of([chosen.limits, "line", *programs.cores()]))

    def memcpy() -> float:
        return float(programs.output_of(["taskset", "-c", programs.cores()[1], chosen.limits,
                                         "memcpy", str(LARGE)])) / 1e9

    return report(comparisons(line, memcpy), chosen, line)


if __name__ == "__main__":
    sys.exit(main())
