# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Lanes and congestion control as OpenSM sets them up, with ib_write_bw on links of 1 Gb/s."""

import json
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Callable, Iterator, Sequence

import plot
import programs
from compare import Comparison, Plot, Row
from managed import OPENSM
from programs import RunFailed

MEGABITS = 1000
INTERVAL = 0.1
START_UP_LIMIT = 30

# These two are in docs/guide/qos.md.
THREE_TO_ONE = """
qos TRUE
qos_vlarb_high 0:0
qos_vlarb_low 0:192,1:64
"""
CONGESTION_CONTROL = f"""
congestion_control TRUE
cc_sw_cong_setting_control_map 0x14
cc_sw_cong_setting_threshold 14
cc_sw_cong_setting_marking_rate 3
cc_ca_cong_setting_control_map 0x1
cc_ca_cong_setting_ccti_timer 0 2000
cc_ca_cong_setting_ccti_increase 0 1
cc_cct {",".join(f"2:{quarters}" for quarters in range(64))}
"""

# The sender's node, the receiver's, and the service level.
Flow = tuple[str, str, int]
LANES: dict[str, Flow] = {"VL0, weight 192": ("a", "hot", 0), "VL1, weight 64": ("b", "hot", 1)}
INCAST: dict[str, Flow] = {"a to hot": ("a", "hot", 0), "b to hot": ("b", "hot", 0),
                           "c to hot": ("c", "hot", 0), "bystander, from a": ("a", "cold", 0)}

# A time, and the bytes that each flow has sent by then.
Sample = tuple[float, list[int]]


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + START_UP_LIMIT
    while not condition():
        if time.monotonic() > deadline:
            raise RunFailed(f"timed out waiting for {what}")
        time.sleep(0.01)


class Subnet:
    """A fabric of its own, on which flows run under OpenSM."""

    def __init__(self, softhca: str, stack: ExitStack, flows: Sequence[Flow]) -> None:
        self.softhca, self.stack = softhca, stack
        self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.fabric = f"--fabric={self.directory}/fabric"
        self.start(softhca, "daemon", self.fabric)
        wait_for(lambda: json.loads(self.call("status", "--json"))["running"], "the daemon")
        for node in sorted({node for flow in flows for node in flow[:2]}):
            subprocess.run(self.on(node, "true"), check=True)
            self.call("link", "--json", node, f"--rate={MEGABITS}Mb")

        self.configure("")
        self.opensm = self.start(*self.on(
            "a", "env", f"OSM_CACHE_DIR={self.directory}", f"OSM_TMP_DIR={self.directory}", OPENSM,
            "-F", f"{self.directory}/conf", "-f", f"{self.directory}/log"))
        wait_for(self.sweeps, "OpenSM")
        self.senders = [self.start_flow(*flow) for flow in flows]
        wait_for(lambda: all(self.sample()[1]), "traffic")

    def start(self, *command: str) -> "subprocess.Popen[bytes]":
        process = self.stack.enter_context(subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        self.stack.callback(process.kill)
        return process

    def call(self, verb: str, *arguments: str) -> str:
        return programs.output_of([self.softhca, verb, self.fabric, *arguments])

    def on(self, node: str, *command: str) -> list[str]:
        return [self.softhca, "run", self.fabric, "--node", node, "--", *command]

    def configure(self, options: str) -> None:
        (self.directory / "conf").write_text("force_log_flush TRUE\n" + options)

    def sweeps(self) -> int:
        log = self.directory / "log"
        return log.read_text().count("SUBNET UP") if log.exists() else 0

    def reconfigure(self, options: str) -> None:
        self.configure(options)
        self.opensm.send_signal(signal.SIGHUP)

    def start_flow(self, sender: str, receiver: str, level: int) -> int:
        """Senders spin on their CQs, so they share one core and leave the other to the daemon."""
        port = programs.free_port()
        command = ["nice", "-n", "19", "taskset", "-c", programs.cores()[0], "ib_write_bw", "-F",
                   "-D", "60", "-t", "512", "-Q", "1", "-S", str(level), "-p", str(port)]
        self.start(*self.on(receiver, *command))
        wait_for(lambda: programs.is_listening(port), "ib_write_bw to listen")
        return self.start(*self.on(sender, *command, "127.0.0.1")).pid

    def sample(self) -> Sample:
        contexts = json.loads(self.call("status", "--json"))["contexts"]
        sent = {context["pid"]: context["driver"]["bytes"] for context in contexts}
        return time.monotonic(), [sent.get(pid, 0) for pid in self.senders]

    def watch(self, seconds: float) -> list[Sample]:
        samples = []
        for _ in range(round(seconds / INTERVAL)):
            time.sleep(INTERVAL)
            samples.append(self.sample())
        return samples


@contextmanager
def subnet(softhca: str, flows: Sequence[Flow]) -> Iterator[Subnet]:
    with ExitStack() as stack:
        yield Subnet(softhca, stack, flows)


def rates(first: Sample, last: Sample) -> list[float]:
    """In Mb/s of payload."""
    return [(after - before) * 8e-6 / (last[0] - first[0])
            for before, after in zip(first[1], last[1])]


def settled(samples: Sequence[Sample]) -> list[float]:
    return rates(samples[len(samples) // 3], samples[-1])


def panel(title: str, names: Sequence[str], before: list[Sample],
          after: list[Sample]) -> plot.Panel:
    samples = before + after
    steps = [(last[0] - before[-1][0], rates(first, last))
             for first, last in zip(samples, samples[1:])]
    return plot.Panel(title, plot.Axis("Seconds since OpenSM was given the options"),
                      plot.Axis("Mb/s"),
                      [plot.Series(name, [(when, rate[index]) for when, rate in steps])
                       for index, name in enumerate(names)])


def rows(built: str) -> list[Row]:
    @cache
    def trial(options: str, *flows: Flow) -> tuple[list[Sample], list[Sample]]:
        """Without the options, and then with them."""
        with subnet(f"{built}/../bin/softhca", flows) as running:
            before = running.watch(2)
            running.reconfigure(options)
            return before, running.watch(3)

    def lanes() -> list[float]:
        return settled(trial(THREE_TO_ONE, *LANES.values())[1])

    def incast(controlled: bool) -> list[float]:
        return settled(trial(CONGESTION_CONTROL, *INCAST.values())[controlled])

    def draw(path: Path) -> None:
        plot.write(path,
                   panel("Two lanes into one port: VL arbitration", list(LANES),
                         *trial(THREE_TO_ONE, *LANES.values())),
                   panel("Three senders into one port: congestion control", list(INCAST),
                         *trial(CONGESTION_CONTROL, *INCAST.values())))

    return [
        Comparison("qos, lane of weight 192", "Mb/s", lambda: lanes()[0], "3 x weight 64",
                   lambda: 3 * lanes()[1], at_most=1.1, rounds=1, placed=False),
        Comparison("qos, bystander under control", "Mb/s", lambda: incast(True)[3], "without it",
                   lambda: incast(False)[3], at_least=1.8, rounds=1, placed=False),
        Comparison("qos, hot port under control", "Mb/s", lambda: sum(incast(True)[:3]),
                   "without it", lambda: sum(incast(False)[:3]), at_least=0.9, rounds=1,
                   placed=False),
        Plot("qos", draw),
    ]
