# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Shows stock programs on the device. It runs under `softhca run`."""

import sys

import programs


def main() -> None:
    print("$ ibv_devinfo")
    print(programs.output_of(["ibv_devinfo"]))
    for program in "ib_write_lat", "ib_write_bw":
        print(f"$ {program} & {program} 127.0.0.1")
        print(programs.client_output([program]))


if __name__ == "__main__":
    try:
        main()
    except programs.RunFailed as failure:
        sys.exit(str(failure))
