# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock perftest on mapped memory, beside the machine's limits and UCX's shared memory."""

from functools import partial

import programs
from compare import Comparison, Row
from programs import MIB, Measure, figure, size_name

PINGS = 300_000
WAKE_UPS = 10_000
SMALL_MESSAGES = 3_200_000
COPIED_BYTES = 4 << 30


def latency(program: str) -> tuple[str, str, Measure]:
    return f"{program}, 8 B", "ns", partial(programs.latency_ns, program, PINGS)


def rate(program: str, *options: str) -> tuple[str, str, Measure]:
    return (" ".join([program, *options]) + ", 8 B", "M/s",
            partial(programs.million_messages_per_second, program, SMALL_MESSAGES, *options))


def ucx_latency(test: str) -> tuple[str, Measure]:
    return f"UCX {test}", partial(programs.ucx_latency_ns, test, PINGS)


def ucx_rate(test: str) -> tuple[str, Measure]:
    return f"UCX {test}", partial(programs.ucx_million_messages_per_second, test, SMALL_MESSAGES)


def bandwidth(built: str, program: str, size: int, at_least: float) -> Comparison:
    return Comparison(f"{program}, {size_name(size)}", "GB/s",
                      partial(programs.gigabytes_per_second, program, size, COPIED_BYTES // size),
                      "memcpy", partial(programs.memcpy_gigabytes_per_second, built, size),
                      at_least=at_least, rounds=3 if size >= MIB else None)


def rows(built: str) -> list[Row]:
    line = programs.cache_line(built)
    windows = "taskset", "-c", programs.cores()[1], f"{built}/windows"
    return [
        Comparison(*latency("ib_write_lat"), "cache line", line, at_most=1.5),
        Comparison(*latency("ib_send_lat"), "cache line", line, at_most=2.2),
        Comparison(*latency("ib_send_lat"), *ucx_latency("am_lat"), at_most=1),
        Comparison("UCX tag_lat on rc_verbs, 8 B", "ns",
                   partial(programs.ucp_ns, "tag_lat", "rc_v", 8, PINGS), "on shared memory",
                   partial(programs.ucp_ns, "tag_lat", "sm", 8, PINGS), at_most=1.25),
        Comparison("ib_send_lat -e, 8 B", "ns",
                   partial(programs.latency_ns, "ib_send_lat", WAKE_UPS, "-e"),
                   "eventfd", figure(f"{built}/limits", "wake", *programs.cores()), at_most=1.5),
        Comparison(*rate("ib_write_bw"), *ucx_rate("put_bw"), at_least=0.45),
        Comparison(*rate("ib_write_bw", "-l", "16"), *ucx_rate("put_bw"), at_least=1),
        Comparison(*rate("ib_send_bw"), *ucx_rate("am_bw"), at_least=1.25),
        bandwidth(built, "ib_read_bw", 64 << 10, 0.8),
        *(bandwidth(built, program, size, at_least)
          for size, at_least in ((64 << 10, 0.85), (MIB, 0.95), (8 * MIB, 0.95))
          for program in ("ib_write_bw", "ib_send_bw")),
        Comparison("window bind, invalidate", "ns", figure(*windows, "window"),
                   "8 B write", figure(*windows, "write"), at_most=5, rounds=3, placed=False),
    ]
