# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""--device-name and --link-layer."""

import json

from harness import Case

ROCE = ["--device-name", "mlx5_0", "--link-layer", "ethernet"]
SHOW = ["sh", "-c", "cd /sys/class/infiniband && echo * $(cat */ports/1/link_layer)"]


class Identity(Case):
    def test_name_is_everywhere(self) -> None:
        name = "a-19.character_name"
        for command in ("ibv_devices", f"ibv_devinfo -d {name}", "ibstat -l",
                        "cat /sys/class/infiniband_verbs/uverbs0/ibdev"):
            with self.subTest(command):
                result = self.call("run", "--device-name", name, "--",
                                   *command.split())
                self.assertIn(name, result.stdout)
                self.assertNotIn("softhca0", result.stdout)

    def test_bad_values(self) -> None:
        for option, value, reason in [
            ("--device-name", "x" * 20, "at most 19"),
            ("--device-name", "", "needs a value"),
            *(("--device-name", name, "letter or digit")
              for name in ("..", "a/b", "a b", "-a", "a:1", "\x1b[0m", "é")),
            ("--link-layer", "roce", "infiniband or ethernet"),
        ]:
            with self.subTest(value):
                error = self.call("env", f"{option}={value}", status=125).stderr
                self.assertRegex(error, f"^softhca: {option} .*{reason}")
                self.assertNotIn("\x1b", error)

    def test_bad_variables(self) -> None:
        for name in ("SOFTHCA_DEVICE_NAME", "SOFTHCA_LINK_LAYER"):
            with self.subTest(name):
                self.assertIn(name, self.call("env", env={name: "../x"},
                                              status=125).stderr)
                self.assertIn(name, self.call(
                    "run", "env", f"{name}=../x", "cat",
                    "/sys/class/infiniband_verbs/abi_version", status=1).stderr)

    def test_nested_commands_inherit(self) -> None:
        result = self.call("run", *ROCE, self.softhca, "run", "--private", *SHOW)
        self.assertEqual(result.stdout, "mlx5_0 Ethernet\n")

    def test_variables_outlast_the_daemon(self) -> None:
        variables = json.loads(self.call("env", "--json", *ROCE).stdout)
        for _ in range(2):
            self.assertEqual(self.finish(self.start(SHOW, **variables)).stdout,
                             "mlx5_0 Ethernet\n")
            self.wait_until_idle()

    def test_adapter_in_use_is_kept(self) -> None:
        variables = json.loads(self.call("env", "--json", *ROCE).stdout)
        self.hold()
        both = "is softhca0 (infiniband), not mlx5_0 (ethernet)"
        self.assertIn(both, self.call("run", *ROCE, "true", status=125).stderr)
        self.assertIn(both, self.call("env", *ROCE, status=125).stderr)
        self.assertIn(both, self.finish(self.start(SHOW, **variables), 2).stderr)
        self.assertEqual(self.inside(*SHOW), "softhca0 InfiniBand\n")

    def test_idle_daemon_makes_way(self) -> None:
        for _ in range(5):
            self.assertEqual(self.call("run", *ROCE, *SHOW).stdout,
                             "mlx5_0 Ethernet\n")
            self.assertEqual(self.inside(*SHOW), "softhca0 InfiniBand\n")
