# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs rdma-core's vendor-neutral tests, unmodified, on softhca0, and judges the outcome."""
import argparse
import gzip
import importlib
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

PACKAGED = Path("/usr/share/doc/rdma-core/tests")
VENDOR_TESTS = ("test_mlx5", "test_efa", "test_cuda")
CATEGORIES = ("on-demand-paging", "device-memory", "raw-packet", "dma-buf", "tag-matching",
              "import", "huge-page", "ethernet-only", "rdma_cm")


class Result(unittest.TextTestResult):
    passed = 0

    def addSuccess(self, test: unittest.TestCase) -> None:
        super().addSuccess(test)
        self.passed += 1


def read_skips(path: Path, categories: list[str]) -> set[str]:
    names = set()
    for line in path.read_text().splitlines():
        match line.partition("#")[0].split():
            case []:
                pass
            case [category, name] if category in categories:
                names.add(name)
            case _:
                sys.exit(f"{path}: '{line}' is not one of {', '.join(categories)}, then a test")
    return names


def unpack(tests: Path) -> None:
    """Debian compresses the larger files."""
    if not PACKAGED.is_dir():
        sys.exit(f"{PACKAGED} is missing: install python3-pyverbs, with its documentation")
    shutil.copytree(PACKAGED, tests,
                    ignore=shutil.ignore_patterns(*(f"{name}*" for name in VENDOR_TESTS)))
    for packed in tests.glob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))


def run_suite(tests: Path) -> Result:
    """Does what the suite's run_tests.py does, but keeps the result."""
    sys.path[:0] = [str(tests), str(tests.parent)]
    sys.argv[1:] = ["--dev", "softhca0"]
    importlib.import_module("args_parser").parser.parse_args()
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("tests"))
    result = unittest.TextTestRunner(verbosity=2, resultclass=Result).run(suite)
    assert isinstance(result, Result)
    return result


def name_of(test: unittest.TestCase) -> str:
    return test.id().removeprefix("tests.")


def find_problems(result: Result, listed: set[str], minimum: int) -> list[str]:
    skipped = {name_of(test): reason for test, reason in result.skipped}
    problems = [f"failed: {name_of(test)}" for test, _ in result.failures + result.errors]
    problems += [f"skipped, but not listed: {name}: {reason}"
                 for name, reason in skipped.items() if name not in listed]
    problems += [f"listed, but not skipped: {name}" for name in sorted(listed - skipped.keys())]
    if result.passed < minimum:
        problems.append(f"too few passed: at least {minimum} must")
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minimum", type=int, required=True, help="how many tests must pass")
    parser.add_argument("--category", action="append", default=list(CATEGORIES),
                        help="a further reason to skip, for a later release's tests")
    parser.add_argument("skips", type=Path, nargs="+", help="lists of the tests that skip")
    options = parser.parse_args()
    listed = {name for path in options.skips for name in read_skips(path, options.category)}
    with tempfile.TemporaryDirectory(prefix="softhca-pyverbs.") as scratch:
        unpack(Path(scratch, "tests"))
        result = run_suite(Path(scratch, "tests"))
    problems = find_problems(result, listed, options.minimum)
    print(f"{result.passed} of {result.testsRun} passed, {len(result.skipped)} skipped",
          *problems, sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
