# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""NVMe over Fabrics on the module, beside Soft-RoCE. The disk behind both does nothing."""

import atexit
import json
from functools import cache, partial
from pathlib import Path

import programs
from compare import Comparison, Row

SET_UP = Path(__file__).resolve().parent / "nvme-disks"
SECONDS = 2


@cache
def disks() -> list[str]:
    """The module's, and Soft-RoCE's."""
    paths = programs.set_up(SET_UP)
    atexit.register(programs.output_of, [str(SET_UP), "stop"])
    return paths


def per_second(disk: int, direction: str, size: int, depth: int) -> float:
    report = json.loads(programs.output_of([
        "fio", "--name=bench", f"--filename={disks()[disk]}", f"--rw=rand{direction}",
        f"--bs={size}", f"--iodepth={depth}", "--ioengine=libaio", "--direct=1", "--norandommap",
        "--time_based", f"--runtime={SECONDS}", "--ramp_time=300ms", "--gtod_reduce=1",
        "--scramble_buffers=0", "--output-format=json"]))
    return float(report["jobs"][0][direction]["iops"])


def small(direction: str) -> Comparison:
    def measure(disk: int) -> float:
        return per_second(disk, direction, 4096, 32)

    return Comparison(f"module NVMe {direction}, 4 KiB", "IOPS", partial(measure, 0),
                      "Soft-RoCE", partial(measure, 1), at_least=2, rounds=3)


def large(direction: str) -> Comparison:
    def measure(disk: int) -> float:
        return per_second(disk, direction, programs.MIB, 4) * programs.MIB / 1e6

    return Comparison(f"module NVMe {direction}, 1 MiB", "MB/s", partial(measure, 0),
                      "Soft-RoCE", partial(measure, 1), at_least=2, rounds=3)


def rows() -> list[Row]:
    return [row(direction) for row in (small, large) for direction in ("read", "write")]
