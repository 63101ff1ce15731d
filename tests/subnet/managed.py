# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A fabric in the foreground that Debian's OpenSM manages, for an unprivileged user."""

import re
import shlex
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import fabric
from harness import DEVICE, Process, wait_for

SWEEP_ENDED = "SUBNET UP"


@dataclass
class Manager:
    process: Process
    directory: Path

    def log(self) -> str:
        path = self.directory / "opensm.log"
        return path.read_text() if path.exists() else ""

    def errors(self) -> list[str]:
        return re.findall(r"^.*\bERR\b.*$", self.log(), re.MULTILINE)

    def wait_for_log(self, text: str, count: int = 1) -> None:
        def has_it() -> bool:
            assert self.process.poll() is None, (self.process.communicate(), self.log())
            return self.log().count(text) >= count

        wait_for(has_it, f"OpenSM to say {text!r}")

    def sweep(self) -> None:
        """Has it read its files again, and configure the whole subnet."""
        before = self.log().count(SWEEP_ENDED)
        self.process.send_signal(signal.SIGHUP)
        self.wait_for_log(SWEEP_ENDED, before + 1)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def fields(output: str) -> dict[str, str]:
    """Of the diagnostics' lines "Name:.....value" and "name.....value"."""
    return dict(re.findall(r"^\s*(\w[^:.\n]*)[:.][. \t]*(.*?)\s*$", output, re.MULTILINE))


class Case(fabric.Case):
    def setUp(self) -> None:
        super().setUp()
        self.drop_privileges()
        self.start_daemon()

    def write(self, name: str, text: str) -> None:
        """Makes a file that OpenSM can be given by that name."""
        (self.scratch / name).write_text(text)

    def share(self, program: str) -> Path:
        """Gives a copy that the unprivileged user can run."""
        return Path(shutil.copy(program, self.scratch))

    def launch_opensm(self, node: str, options: str = "", config: str = "") -> Manager:
        """`config` has lines for opensm.conf. Its cache lasts from run to run on a node."""
        directory = self.scratch / f"opensm-{node}"
        self.finish(self.start(["mkdir", "-p", directory]))
        (directory / "opensm.log").unlink(missing_ok=True)
        (directory / "opensm.conf").write_text(f"force_log_flush TRUE\n{config}\n")
        process = self.start(
            [self.softhca, "run", "--node", node, "--", "opensm", "-F", directory / "opensm.conf",
             "-f", directory / "opensm.log", *shlex.split(options)],
            OSM_CACHE_DIR=str(directory), OSM_TMP_DIR=str(directory))
        return Manager(process, directory)

    def start_opensm(self, node: str = "a", options: str = "", config: str = "") -> Manager:
        """Returns once the subnet is up."""
        manager = self.launch_opensm(node, options, config)
        manager.wait_for_log(SWEEP_ENDED)
        return manager

    def tool(self, line: str, node: str = "a", status: Optional[int] = 0) -> str:
        result = self.finish(self.on(node, *shlex.split(line)), status)
        return result.stdout + result.stderr

    def sysfs(self, node: str, name: str) -> str:
        return self.tool(f"cat {DEVICE}/ports/1/{name}", node).strip()

    def adapters(self, node: str) -> Any:
        """As the status has them."""
        return next(entry["adapters"] for entry in self.status()["nodes"] if entry["name"] == node)

    def lid(self, node: str, index: int = 0) -> int:
        return int(self.adapters(node)[index]["lid"])

    def guid(self, node: str, index: int = 0) -> str:
        return f"0x{self.adapters(node)[index]['guid']}"

    def switch_lid(self) -> int:
        return int(fields(self.tool("smpquery -D portinfo 0,1 0"))["Lid"])

    def switch_port(self, node: str, index: int = 0) -> int:
        """The one to which the adapter is cabled."""
        return int(self.adapters(node)[index]["switch_port"])
