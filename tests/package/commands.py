# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The commands and their --help, as the manual's generator finds them."""

import sys

from harness import TREE
from trees import SOURCE

sys.path.append(str(SOURCE / "scripts"))
import manual  # noqa: E402

SOFTHCA = str(TREE / "bin/softhca")
HELP = {(): manual.read_help([SOFTHCA]),
        **{tuple(words): text for words, text in manual.walk([SOFTHCA])}}
