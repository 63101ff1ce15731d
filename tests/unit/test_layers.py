# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""scripts/layers.py, on a small tree that each test spoils in one way."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/layers.py"
PAGE = """\
| `low/` | The lowest | |
| `mid/` | Between | `low/` |
| `top/` | A program | `mid/` |
| `other/` | Another program | `low/` |
| `hook_*` | What low needs |
| `mid/ping.c`, `pong.c` | A game |
"""


def function(name, *callees):
    return "".join(f"void {callee}(void);" for callee in callees) + \
        f"void {name}(void) {{ {''.join(f'{callee}();' for callee in callees)} }}\n"


TREE = {
    "low/low.h": "struct thing { int a; };\n",
    "low/low.c": function("low", "hook_now", "sync"),
    "mid/ping.c": function("ping", "pong"),
    "mid/pong.c": function("pong", "ping"),
    "top/main.c": '#include "low/low.h"\n' + function("top", "ping", "low", "hook_now"),
    "top/hooks.c": function("hook_now", "low") + function("sync"),
    "other/main.c": function("other", "ping"),
    "other/ping.c": function("ping"),
}


def complaints(changes={}, page=PAGE, module=()):
    files = TREE | changes
    with tempfile.TemporaryDirectory() as top:
        commands = []
        for name, text in files.items():
            Path(top, name).parent.mkdir(exist_ok=True)
            Path(top, name).write_text(text)
            if name.endswith(".c"):
                command = f"cc -I. -o {name[:-1] if name in module else name + '.'}o -c {name}"
                subprocess.run(command.split(), cwd=top, check=True)
                if name not in module:
                    commands.append({"directory": top, "command": command, "file": name})
        Path(top, "compile_commands.json").write_text(json.dumps(commands))
        Path(top, "page.md").write_text(page)
        result = subprocess.run([sys.executable, SCRIPT, "--module", ".", "page.md", ".", *files],
                                cwd=top, text=True, stderr=subprocess.PIPE)
    assert bool(result.returncode) == bool(result.stderr)
    return result.stderr.splitlines()


class Layers(unittest.TestCase):
    def test_hooks_libc_and_another_programs_names_pass(self):
        self.assertEqual(complaints(), [])

    def test_folders(self):
        changes = {"new/a.h": "", "low/a.h": '#include "mid/a.h"\n',
                   "low/b.c": function("b", "top"), "mid/c.c": function("c", "other")}
        self.assertEqual(complaints(changes, module=["mid/c.c"]), [
            "new/a.h: its folder is not in the table",
            "low/a.h: low/ may not include mid/a.h",
            "low/b.c: low/ may not use top/main.c (top)",
            "mid/c.c: mid/ may not use other/main.c (other)"])

    def test_circular_table(self):
        self.assertEqual(complaints(page=PAGE + "| `a/` | | `b/` |\n| `b/` | | `a/` |\n"),
                         ["the table is circular: a/ uses b/ uses a/"])

    def test_circles(self):
        changes = {"mid/pong.c": function("pong"), "low/a.c": function("a", "b"),
                   "low/b.c": function("b", "c"), "low/c.c": function("c", "a")}
        self.assertEqual(complaints(changes), [
            "these call each other in a circle: low/a.c low/b.c low/c.c",
            "these are listed as a circle, but are not one: mid/ping.c mid/pong.c"])

    def test_type_defined_twice(self):
        self.assertEqual(complaints({"other/a.h": "static struct thing {\n\tint b;\n} b;\n"}),
                         ["the type thing is defined more than once: low/low.h other/a.h"])
