# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Takes steps such as load=FILE and use=FILE, and prints what they find."""

import ctypes
import os
import sys
from pathlib import Path


def loaded_copies() -> list[str]:
    lines = Path("/proc/self/maps").read_text().splitlines()
    names = {line.rpartition("/")[2] for line in lines}
    return sorted(name for name in names if name.startswith("libibverbs"))


def main() -> None:
    extensions = {}
    for step, _, path in (word.partition("=") for word in sys.argv[1:]):
        if step == "load":
            extensions[path] = ctypes.CDLL(path, os.RTLD_LOCAL)
        elif step == "share":
            extensions[path] = ctypes.CDLL(path, os.RTLD_GLOBAL)
        elif step == "count":
            print(extensions[path].count_devices())
        elif step == "copies":
            print(*loaded_copies())
        else:
            extensions[path][f"{step}_pair"]()


main()
