# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Programs that bring their own libibverbs, as wheels do."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Callable

import harness

HOST = Path(__file__).resolve().with_name("host.py")
EXTENSION = harness.TREE / "tests/releases/extension.so"
SONAME = "libibverbs.so.1"
SUPPORTED = "only v36 to v65 are supported"


def system_library() -> Path:
    listing = subprocess.check_output(["ldd", EXTENSION], text=True)
    return Path(re.findall(rf"{SONAME} => (.+) \(", listing)[0]).resolve()


SYSTEM = system_library()
VERSION = SYSTEM.name.partition(".so.")[2]


def with_private_abi(abi: int) -> Callable[[bytes], bytes]:
    return lambda image: re.sub(rb"(?<=-rdmav)\d\d|(?<=_PRIVATE_)\d\d",
                                b"%d" % abi, image)


def with_new_public_abi(image: bytes) -> bytes:
    return image.replace(b"IBVERBS_1.14\0", b"IBVERBS_1.41\0")


def without_other_providers(image: bytes) -> bytes:
    """They would load the system's copy. Reads the directory "none"."""
    return re.sub(rb"/[ -~]*/libibverbs\.d(?=\0)",
                  lambda path: b"none".ljust(len(path[0]), b"/"), image)


def everything(*extensions: Path) -> list[str]:
    """Keeps all the extensions' QPs alive at once."""
    return [f"{step}={extension}" for step in ("connect", "use", "close")
            for extension in extensions]


class Wheels(harness.Case):
    def wheel(self, name: str, version: str = VERSION,
              change: Callable[[bytes], bytes] = bytes) -> Path:
        """Gives an extension that needs a renamed copy of libibverbs."""
        (self.scratch / "none").mkdir(exist_ok=True)
        library = self.scratch / f"libibverbs-{name}.so.{version}"
        library.write_bytes(
            change(without_other_providers(SYSTEM.read_bytes())))
        extension = Path(shutil.copy(EXTENSION, self.scratch / f"{name}.so"))
        for edit in (["--set-soname", library.name, str(library)],
                     ["--replace-needed", SONAME, str(library),
                      str(extension)]):
            subprocess.run(["patchelf", *edit], check=True)
        return extension

    def host(self, *steps: str) -> harness.Result:
        return self.call("run", "--", sys.executable, HOST, *steps)

    def check(self, *steps: str, copies: list[str]) -> None:
        result = self.host(*steps, "copies")
        self.assertNotIn("softhca", result.stderr)
        self.assertEqual(result.stdout.split(), sorted(
            f"libibverbs{name}.so.{VERSION}" for name in copies))


class Supported(Wheels):
    def test_private(self) -> None:
        self.check(f"load={EXTENSION}", *everything(EXTENSION), copies=[""])

    def test_fork_init_acts_as_on_a_recent_kernel(self) -> None:
        self.env["RDMAV_FORK_SAFE"] = "1"
        for release, memory in (50, "hidden"), (51, "inherited"):
            a = self.wheel(f"v{release}", f"1.14.{release}.0")
            result = self.host(f"load={a}", f"connect={a}", f"fork={a}", f"use={a}")
            self.assertEqual(result.stdout.split(), [memory])

    def test_renamed(self) -> None:
        a = self.wheel("a")
        self.check(f"load={a}", *everything(a), copies=["-a"])

    def test_two_loaded_before_either_is_used(self) -> None:
        a = self.wheel("a")
        self.check(f"load={a}", f"load={EXTENSION}",
                   *everything(a, EXTENSION), copies=["", "-a"])

    def test_each_loaded_after_the_last_is_in_use(self) -> None:
        extensions = [self.wheel("a"), EXTENSION, self.wheel("b")]
        steps = [f"{step}={extension}" for extension in extensions
                 for step in ("load", "connect")]
        steps += [f"{step}={extension}" for step in ("use", "close")
                  for extension in extensions]
        self.check(*steps, copies=["", "-a", "-b"])

    def test_beside_the_programs_own(self) -> None:
        a = self.wheel("a")
        self.check(f"share={EXTENSION}", *everything(EXTENSION), f"load={a}",
                   *everything(a, EXTENSION), copies=["", "-a"])

    def test_provider_named_twice(self) -> None:
        a, b = self.wheel("a"), self.wheel("b")
        twice = 'RDMAV_DRIVERS=$RDMAV_DRIVERS:$RDMAV_DRIVERS exec "$@"'
        output = self.inside("sh", "-c", twice, "sh", sys.executable, HOST,
                             f"load={a}", f"count={a}", f"load={b}",
                             f"count={b}")
        self.assertEqual(output, "1\n1\n")

    def test_only_the_first_copy_knows_an_installed_provider(self) -> None:
        installed = shutil.copytree(harness.TREE / "lib/softhca", self.scratch / "installed")
        (self.scratch / "some").mkdir()
        (self.scratch / "some/softhca.driver").write_text(f"driver {installed}/libsofthca\n")
        a = self.wheel("a", change=lambda image: image.replace(b"\0none/", b"\0some/"))
        b = self.wheel("b")
        result = self.host(f"load={a}", f"count={a}", f"load={b}", f"count={b}")
        self.assertEqual((result.stdout, result.stderr), ("1\n1\n", ""))

    def test_provider_links_to_no_libibverbs(self) -> None:
        for name in ("provider", "rdmav34"):
            path = harness.TREE / f"lib/softhca/libsofthca-{name}.so"
            needs = subprocess.check_output(
                ["readelf", "--dynamic", "--version-info", path], text=True,
                env={**os.environ, "LC_ALL": "C"})
            self.assertIn("(NEEDED)", needs)
            self.assertNotIn("ibverbs", needs.lower())


class Unsupported(Wheels):
    def expect_refusal(self, extension: Path, naming: str) -> None:
        count = f"count={extension}"
        result = self.host(f"load={extension}", count, count)
        self.assertEqual(result.stdout, "0\n0\n")
        self.assertRegex(result.stderr, rf"\Asofthca: .*/libibverbs-"
                         rf"{extension.stem}.*{naming}.*{SUPPORTED}\n\Z")

    def test_later_private_abi(self) -> None:
        self.expect_refusal(self.wheel("new", "1.19.70.0",
                                       with_private_abi(70)),
                            "v70 .*private ABI 70")

    def test_earlier_private_abi(self) -> None:
        self.expect_refusal(self.wheel("old", "1.8.28.9",
                                       with_private_abi(25)),
                            "v28 .*private ABI 25")

    def test_later_release_with_a_known_abi(self) -> None:
        self.expect_refusal(self.wheel("new", "1.18.66.0"), "v66")

    def test_new_public_abi_in_a_file_with_no_release(self) -> None:
        self.expect_refusal(self.wheel("new", "1", with_new_public_abi),
                            r"ABI 1\.41")

    def test_silence_without_a_softhca_device(self) -> None:
        """libibverbs loads an installed provider for any vendor's device."""
        steps = [f"load={self.wheel('new', '1.18.66.0')}",
                 f"load={harness.TREE}/lib/softhca/libsofthca-rdmav34.so"]
        self.assertIn(SUPPORTED, self.host(*steps).stderr)
        bare = self.finish(self.start([sys.executable, HOST, *steps]))
        self.assertEqual(bool(bare.stderr), Path("/sys/module/softhca").exists())

    def test_a_supported_copy_still_works(self) -> None:
        for name, change in (("abi", with_private_abi(70)),
                             ("public", with_new_public_abi)):
            with self.subTest(name):
                new = self.wheel(name, "1", change)
                result = self.host(f"load={new}", f"count={new}",
                                   f"load={EXTENSION}", *everything(EXTENSION))
                self.assertEqual(result.stderr.count(SUPPORTED), 1)
