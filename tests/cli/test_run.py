# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""softhca run and softhca env."""

import json
import os
import signal

from harness import DEVICE, Case, python

SHOW_FABRIC = 'printf %s "$SOFTHCA_FABRIC"'


class Usage(Case):
    def test_help_and_version(self) -> None:
        for name in ("run", "env", "status"):
            self.assertIn(name, self.call("--help").stdout)
            self.assertIn("--fabric", self.call(name, "--help").stdout)
        self.assertRegex(self.call("--version").stdout,
                         r"^softhca \d+\.\d+\.\d+\n$")

    def test_mistakes_are_named(self) -> None:
        mistakes: list[tuple[list[str], str]] = [
            ([], "Usage"),
            (["jump"], "'jump'"),
            (["run"], "no command"),
            (["run", "--speed", "true"], "--speed"),
            (["run", "--memory", "fast", "true"], "'fast'"),
            (["run", "--fabric", "", "true"], "--fabric"),
            (["env", "--private", "--fabric", "x"], "exclude"),
            (["env", "extra"], "Too many"),
        ]
        for arguments, words in mistakes:
            with self.subTest(arguments):
                result = self.call(*arguments, status=125)
                self.assertIn(words, result.stderr)
                self.assertEqual(result.stdout, "")

    def test_control_characters_stay_text(self) -> None:
        result = self.call("run", "\x1b[2J", status=127)
        self.assertIn("\\x1b[2J", result.stderr)
        for command in ([], ["run"], ["env"], ["status"], ["link"], ["capture"], ["daemon"],
                        ["fault"], ["doctor"]):
            for option in ("--\x1b[2J\n\u009b", "-\x1b", "--=\x1b", "--json=\x1b"):
                with self.subTest([*command, option]):
                    said = self.call(*command, option, status=125).stderr
                    self.assertNotRegex(said, "\x1b|\u009b|2J\n")
        said = self.call("env", "--fault=--\x1b[2J", status=125).stderr
        self.assertIn("--\\x1b[2J", said)
        said = self.call("run", "env", "SOFTHCA_FABRIC=\x1b[2J", "ls", DEVICE, status=2).stderr
        self.assertIn("fabric \\x1b[2J", said)
        self.assertEqual(self.inside("printf", "%s", "--\x1b"), "--\x1b")


class PassThrough(Case):
    def test_exit_status(self) -> None:
        self.call("run", "sh", "-c", "exit 42", status=42)
        self.call("run", "no-such-command", status=127)
        self.call("run", self.scratch, status=126)

    def test_arguments(self) -> None:
        result = self.call("run", "printf", "%s|", "--private", "--", "a b")
        self.assertEqual(result.stdout, "--private|--|a b|")

    def test_streams(self) -> None:
        script = f"test -d {DEVICE} && cat && echo err >&2"
        process = self.start([self.softhca, "run", "sh", "-c", script])
        result = self.finish(process, stdin="in")
        self.assertEqual((result.stdout, result.stderr), ("in", "err\n"))

    def test_signals(self) -> None:
        process = self.hold()
        process.send_signal(signal.SIGTERM)
        self.finish(process, -signal.SIGTERM)

    def test_program_without_rdma_sees_no_difference(self) -> None:
        script = ("ls /proc/self/fd; grep -E '^Sig(Blk|Ign|Cgt)' "
                  "/proc/self/status; umask; ulimit -n; ls -A")
        bare = self.finish(self.start(["sh", "-c", script]))
        self.assertEqual(self.inside("sh", "-c", script), bare.stdout)

    def test_created_files_keep_their_mode(self) -> None:
        self.inside(*python("import os; os.umask(0);"
                            "os.open('new', os.O_CREAT, 0o642)"))
        self.assertEqual((self.scratch / "new").stat().st_mode & 0o777, 0o642)


class Environment(Case):
    def variables(self, *options: str, **env: str) -> dict[str, str]:
        output = self.call("env", "--json", *options, env=env).stdout
        return dict(json.loads(output))

    def test_eval_gives_the_device(self) -> None:
        name = "it's $(touch x) `y`\n\"z\\"
        script = f'eval "$("$0" env --fabric "$1")"; {SHOW_FABRIC};ibv_devices'
        result = self.finish(
            self.start(["sh", "-c", script, self.softhca, name]))
        self.assertTrue(result.stdout.startswith(str(self.scratch / name)))
        self.assertIn("softhca0", result.stdout)
        self.assertFalse((self.scratch / "x").exists())

    def test_json_gives_the_device(self) -> None:
        process = self.start(["ibv_devices"], **self.variables("--private"))
        self.assertIn("softhca0", self.finish(process).stdout)

    def test_json_refuses_what_it_cannot_hold(self) -> None:
        result = self.call("env", "--json", "--fabric", os.fsdecode(b"\xff"),
                           status=125)
        self.assertIn("UTF-8", result.stderr)

    def test_keeps_the_users_entries_and_is_idempotent(self) -> None:
        once = self.variables(LD_PRELOAD="libm.so.6", RDMAV_DRIVERS="mine")
        self.assertRegex(once["LD_PRELOAD"], "^libm.so.6:.*libsofthca")
        self.assertRegex(once["RDMAV_DRIVERS"], "^mine:.*libsofthca")
        self.assertEqual(self.variables(**once), once)

    def test_nested_commands_inherit(self) -> None:
        script = f'{SHOW_FABRIC}; echo; "$0" env --json'
        result = self.call("run", "--private", "--memory", "copy", "sh", "-c",
                           script, self.softhca)
        fabric, _, nested = result.stdout.partition("\n")
        self.assertNotEqual(fabric, str(self.fabric))
        self.assertEqual(json.loads(nested)["SOFTHCA_FABRIC"], fabric)
        self.assertEqual(json.loads(nested)["SOFTHCA_MEMORY"], "copy")

    def test_private_fabrics_differ(self) -> None:
        self.assertNotEqual(self.variables("--private")["SOFTHCA_FABRIC"],
                            self.variables("--private")["SOFTHCA_FABRIC"])

    def test_tree_moved_to_a_path_with_spaces(self) -> None:
        self.move_tree("my built tree")
        self.assertIn("PORT_ACTIVE", self.inside("ibv_devinfo"))
        once = self.variables()
        self.assertEqual(self.variables(**once), once)

    def test_tree_that_the_loader_cannot_name(self) -> None:
        self.move_tree("a:b")
        self.assertIn("':'", self.call("run", "true", status=125).stderr)
