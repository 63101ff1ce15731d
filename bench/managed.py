# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The direct path while OpenSM manages the subnet and sweeps it, beside the same without."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import programs
from compare import Comparison, Row
from programs import Measure, RunFailed

OPENSM = shutil.which("opensm") or "/usr/sbin/opensm"


def await_subnet(opensm: "subprocess.Popen[bytes]", log: Path) -> None:
    deadline = time.monotonic() + programs.TIME_LIMIT
    while not log.exists() or "SUBNET UP" not in log.read_text():
        if opensm.poll() is not None or time.monotonic() > deadline:
            raise RunFailed("OpenSM did not bring the subnet up")
        time.sleep(0.01)


def under_opensm(measure: Measure) -> Measure:
    def measure_managed() -> float:
        with tempfile.TemporaryDirectory() as directory:
            log = Path(directory, "log")
            variables = {**os.environ, "OSM_CACHE_DIR": directory, "OSM_TMP_DIR": directory}
            with subprocess.Popen([OPENSM, "--sweep", "1", "-d2", "-f", log], env=variables,
                                  stdout=subprocess.DEVNULL) as opensm:
                try:
                    await_subnet(opensm, log)
                    return measure()
                finally:
                    opensm.kill()

    return measure_managed


def rows(built: str) -> list[Row]:
    def latency() -> float:
        return programs.latency_ns("ib_write_lat", 1_000_000)

    def rate() -> float:
        return programs.million_messages_per_second("ib_send_bw", 10_000_000)

    return [
        Comparison("OpenSM, ib_write_lat", "ns", under_opensm(latency), "without OpenSM", latency,
                   at_most=1.1),
        Comparison("OpenSM, ib_send_bw", "M/s", under_opensm(rate), "without OpenSM", rate,
                   at_least=0.9),
    ]
