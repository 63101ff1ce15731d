# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""softhca-finding, and what softhca run makes of findings. test-finder stands for the provider."""

import json
import os
import re
import shlex
import shutil
import signal
from pathlib import Path
from urllib.parse import quote

import harness
from harness import TREE, wait_for

SOURCE = Path(__file__).resolve().with_name("finder.c")
LINES = {match[1]: number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
         if (match := re.search(r"; /\* (\w+) \*/$", line))}
ERROR, WARNING = "missing-fence", "cq-too-small"
FINDINGS, TIMED_OUT, FAILURE = 122, 124, 125


def count(errors, warnings):
    return (f"softhca: --check: {errors} error{'s' * (errors != 1)}, "
            f"{warnings} warning{'s' * (warnings != 1)}\n")


class Case(harness.Case):
    def setUp(self):
        super().setUp()
        self.finder = TREE / "tests/cli/test-finder"
        self.report = self.scratch / "report.sarif"

    @property
    def program(self):
        return self.softhca.parents[1] / "lib/softhca/softhca-finding"

    def find(self, kind=ERROR, text="QP 0x11", *more):
        """Gives a line for the shell."""
        return shlex.join(map(str, [self.finder, self.program, kind, text, *more]))

    def output(self, script, **env):
        return self.finish(self.start(["sh", "-c", script], **env)).stdout

    def check(self, script, *options, status=0, env=None):
        return self.call("run", *options, "sh", "-c", script, status=status, env=env)

    def compile(self, *command, source=SOURCE):
        self.finder = self.scratch / "finder"
        self.finish(self.start([*command, "-D_GNU_SOURCE", "-o", self.finder, source],
                               LD_PRELOAD=""))

    def sarif(self, path=None):
        log = json.loads((path or self.report).read_text(encoding="utf-8"))
        self.assertEqual(log["version"], "2.1.0")
        run, = log["runs"]
        return run

    def kinds(self, path=None):
        return [result["ruleId"] for result in self.sarif(path)["results"]]


class Frames(Case):
    def stacks(self, *more):
        return re.findall(r"^    #\d+ (.*)", self.output(self.find(ERROR, "", *more)), re.MULTILINE)

    def assert_stacks(self, post="post", produce="produce", source=SOURCE):
        self.assertEqual(self.stacks(), [
            f"{post} {source}:{LINES['post']}", f"{produce} {source}:{LINES['produce']}",
            f"main {source}:{LINES['main']}", f"main {source}:{LINES['change']}"])

    def test_the_report(self):
        self.assertRegex(self.output(self.find(WARNING)),
                         rf"\Awarning: {WARNING}: QP 0x11\n"
                         r"  posted at:\n    #0 post .*\n    #1 produce .*\n    #2 main .*\n"
                         r"  changed at:\n    #0 main .*\n"
                         r"  on hardware: If they all complete .*\n  remedy: Give the CQ .*\n\Z")

    def test_compilers(self):
        for command in ("gcc -O0 -g", "gcc -O2 -g -no-pie", "gcc -O2 -gdwarf-4 -gz",
                        "gcc -O2 -g -flto", "gcc -O2 -g -gsplit-dwarf", "clang -O2 -g"):
            with self.subTest(command):
                self.compile(*command.split())
                self.assert_stacks()

    def test_cxx(self):
        for compiler, post in ("g++", "post"), ("clang", "ring::post(int)"):
            with self.subTest(compiler):
                self.compile(compiler, "-O2", "-g", "-fno-exceptions", "-xc++")
                self.assert_stacks(post, "ring::produce(void*)")

    def test_a_relative_source_and_separate_symbols(self):
        source = Path(shutil.copy(SOURCE, self.scratch))
        self.compile("gcc", "-O2", "-g", source=f"../{self.scratch.name}/finder.c")
        self.output("objcopy --only-keep-debug finder finder.debug && "
                    "objcopy --strip-all --add-gnu-debuglink=finder.debug finder", LD_PRELOAD="")
        self.assert_stacks(source=source)

    def test_without_lines_or_symbols(self):
        self.compile("gcc", "-O1")
        self.assertEqual([re.sub("0x[0-9a-f]+$", "", frame) for frame in self.stacks()],
                         [f"{name} {self.finder}+" for name in ("produce", "main", "main")])
        self.compile("gcc", "-O1", "-s")
        self.assertEqual([re.sub("0x[0-9a-f]+$", "", frame) for frame in self.stacks()],
                         [f"{self.finder}+"] * 3)

    def test_a_thread_starts_at_its_function(self):
        self.compile("gcc", "-O1", "-g")
        self.env.pop("LD_PRELOAD", None)
        self.assertEqual([frame.split()[0] for frame in self.stacks("thread")],
                         ["post", "produce", "main"])

    def test_our_frames_go_and_unreadable_ones_stay(self):
        provider = self.program.with_name("libsofthca-provider.so")
        result = self.finish(self.start([self.program, ERROR, "", "--stack", "at", provider, "9",
                                         "gone.so", "0x1f", SOURCE, "2a"]))
        self.assertIn(f"  at:\n    #0 gone.so+0x1f\n    #1 {SOURCE}+0x2a\n  on ", result.stdout)

    def test_long_lines_are_continued(self):
        lines = self.output(self.find(ERROR, "€" * 400)).splitlines()
        self.assertLess(max(len(line.encode()) for line in lines), 500)
        self.assertEqual("".join(lines).count("€"), 400)

    def test_names_stay_text(self):
        source = self.scratch / os.fsdecode(b"caf\xe9 \x1b%\xc3\xa9.c")
        shutil.copy(SOURCE, source)
        self.compile("gcc", "-g", source=source)
        self.finder = self.finder.rename(self.scratch / os.fsdecode(b"\xff"))
        process = self.start([self.softhca, "run", "--report", self.report, "sh", "-c",
                              self.find(ERROR, "a\nb {0}")])
        self.assertIn(rf"{self.scratch}/caf\xe9 \x1b%é.c:", process.stdout.buffer.read().decode())
        self.finish(process, FINDINGS)
        result, = self.sarif()["results"]
        self.assertEqual(result["message"]["text"], r"a\x0ab {{0}}")
        self.assertEqual(result["properties"]["processes"][0]["program"], r"\xff")
        self.assertEqual(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
                         "file://" + quote(bytes(source)))

    def test_wrong_arguments(self):
        for words in (["no-such-kind", ""], [ERROR], [ERROR, "", "a"], [ERROR, "", "--stack"],
                      [ERROR, "", "--stack", "at", "a"], [ERROR, "", "--stack", "at", "a", "z"]):
            self.assertIn("usage", self.finish(self.start([self.program, *words]), FAILURE).stderr)


class Suppressions(Case):
    def write(self, content):
        path = self.scratch / "known.supp"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def suppresses(self, content):
        result = self.check(self.find(), "--suppressions", self.write(content), status=None)
        self.assertIn((result.returncode, bool(result.stdout), result.stderr),
                      [(0, False, count(0, 0)), (FINDINGS, True, count(1, 0))])
        return not result.returncode

    def test_patterns(self):
        for pattern in ("post", "^produce$", "rod", "p*ce", "cli/finder.c$", "test-finder", "*"):
            self.assertTrue(self.suppresses(f"{ERROR}:{pattern}"), pattern)
        for pattern in ("Produce", "^rod", "rod$", "pr?duce", "[p]roduce", "libc.so", "main#1"):
            self.assertFalse(self.suppresses(f"{ERROR}:{pattern}"), pattern)
        self.assertTrue(self.suppresses("*:produce"))
        self.assertFalse(self.suppresses(f"{WARNING}:*"))
        self.assertFalse(self.suppresses(""))

    def test_a_finding_without_a_stack(self):
        self.check(f"'{self.program}' {ERROR} text", "--suppressions", self.write(f"{ERROR}:*"))

    def test_as_people_type_and_save_it(self):
        text = f"# café\n\n{WARNING}:ns::f\n{ERROR}:produce\n"
        for content in (text.replace("\n", "\r\n"), text.replace("\n", "\r"), text.rstrip(),
                        text.encode("utf-8-sig"), text.encode("utf-16"), text.encode("latin-1"),
                        ("\ufeff" + text).encode("utf-16-be"), f" {ERROR} :\tproduce\u00a0 # why",
                        "MISSING_FENCE:produce", f'{ERROR}: "produce"', f"'{ERROR}:produce'"):
            self.assertTrue(self.suppresses(content), content)

    def test_a_bad_file_stops_the_command(self):
        for content, complaint in (
                ("#\r\n\r\nrace:f", r"supp:3: 'race' is no kind of finding; .* stale-key, "),
                (f"*:f\n{ERROR}", rf"supp:2: '{ERROR}' has no pattern; .* {ERROR}:\*"),
                (f"{ERROR}: # f", "supp:1: .* has no pattern"),
                (b"{\xff", r"supp:1: '{\\xff' is not KIND:PATTERN"),
                (b"\x7fELF\0", "supp: it is not text"), (b"\xff\xfe*", "supp: it is not text")):
            for command in ["run", "echo", "ran"], ["env"]:
                result = self.call(command[0], "--suppressions", self.write(content), *command[1:],
                                   status=FAILURE)
                self.assertRegex(result.stderr, complaint)
                self.assertEqual(result.stdout, "")
        for name, complaint in ("none", "No such file"), (".", "Is a directory"):
            self.assertIn(complaint, self.check("", "--suppressions", name, status=FAILURE).stderr)

    def test_a_pipe_is_read_once(self):
        process = self.start([self.softhca, "run", "--suppressions", "/dev/stdin", "sh", "-c",
                              f"{self.find()}; {self.find()}"], SOFTHCA_CHECK="0")
        self.assertEqual(self.finish(process, stdin="*:post").stdout, "")

    def test_without_the_command(self):
        self.assertEqual(self.output(self.find(), SOFTHCA_SUPPRESSIONS=self.write("*:post")), "")
        self.assertRegex(self.output(self.find(), SOFTHCA_SUPPRESSIONS=self.write("*:post\nx")),
                         r"\Aerror: (.*\n)*.*known.supp:2: 'x' is not")


class Run(Case):
    # Names the innermost run's file.
    WHERE = 'echo "${SOFTHCA_FINDINGS%%:*}"'

    def test_variables(self):
        def variables(*options, **env):
            chosen = json.loads(self.call("env", "--json", *options, env=env).stdout)
            return [chosen.get(f"SOFTHCA_{name}") for name in ("CHECK", "EXPLAIN", "SUPPRESSIONS")]

        (self.scratch / "s").touch()
        self.assertEqual(variables(), [None, None, None])
        self.assertEqual(variables("--check"), ["1", "1", None])
        self.assertEqual(variables("--check=strict"), ["strict", "1", None])
        self.assertEqual(variables("--check=off", SOFTHCA_CHECK="1"), ["0", None, None])
        self.assertEqual(variables("--suppressions", "s", SOFTHCA_CHECK="Strict"),
                         ["strict", "1", f"{self.scratch}/s"])

    def test_bad_options(self):
        for options, complaint in ((["--check=all"], "--check must be strict, 1 or 0, not 'all'"),
                                   (["--check=0", "--report", "r"], "exclude each other"),
                                   (["--report", "-"], "needs the name of a file"),
                                   (["--report", "no/r"], "cannot write the report no/r: No such"),
                                   (["--suppressions=a", "--suppressions=b"], "takes one file")):
            result = self.check("echo ran", *options, status=FAILURE)
            self.assertIn(complaint, result.stderr)
            self.assertEqual(result.stdout, "")

    def test_statuses(self):
        for script, option, status, counts in (
                ("true", "--check=strict", 0, (0, 0)),
                (self.find(), "--check", FINDINGS, (1, 0)),
                (self.find(WARNING), "--check", 0, (0, 1)),
                (self.find(WARNING), "--check=strict", FINDINGS, (0, 1)),
                (f"{self.find()}; exit 7", "--check", 7, (1, 0))):
            self.assertEqual(self.check(script, option, status=status).stderr, count(*counts))
        self.check(self.find(), status=FINDINGS, env={"SOFTHCA_CHECK": "1"})
        self.check(self.find(), "--check", "--require-traffic", status=FINDINGS)
        self.call("run", "--check", "./missing", status=127)

    def test_the_command_has_our_signals_and_descriptors(self):
        show = "grep ^Sig[BI] /proc/self/status; ls /proc/self/fd"
        self.assertEqual(self.check(show, "--report", "r").stdout, self.check(show).stdout)

    def test_sarif(self):
        self.check(f"{self.find()}; {self.find(WARNING)}", "--report", self.report, status=FINDINGS)
        run = self.sarif()
        self.assertEqual(run["invocations"], [{"executionSuccessful": True}])
        self.assertEqual([result["level"] for result in run["results"]], ["error", "warning"])
        for result in run["results"]:
            rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
            self.assertEqual((rule["id"], rule["defaultConfiguration"]["level"]),
                             (result["ruleId"], result["level"]))
            self.assertEqual(
                [each["physicalLocation"]
                 for each in result["locations"] + result["relatedLocations"]],
                [{"artifactLocation": {"uri": SOURCE.as_uri()}, "region": {"startLine": LINES[at]}}
                 for at in ("post", "change")])
            self.assertEqual(
                [(stack["message"]["text"],
                  [frame["location"]["logicalLocations"][0]["fullyQualifiedName"]
                   for frame in stack["frames"]]) for stack in result["stacks"]],
                [("posted at", ["post", "produce", "main"]), ("changed at", ["main"])])

    def test_the_location_is_not_in_a_systems_header(self):
        header = self.scratch / "include/infiniband/verbs.h"
        header.parent.mkdir(parents=True)
        inner, mark, outer = SOURCE.read_text().partition("static __attribute__((noinline)) void *")
        (self.scratch / "a.c").write_text(
            f'#line 1 "{header}"\n{inner}#line 1 "a.c"\n{mark}{outer}')
        self.compile("gcc", "-g", source="a.c")
        self.check(self.find(), "--report", self.report, status=FINDINGS)
        self.assertEqual(self.sarif()["results"][0]["locations"][0]["physicalLocation"],
                         {"artifactLocation": {"uri": (self.scratch / "a.c").as_uri()},
                          "region": {"startLine": 3}})

    def test_every_result_has_a_file(self):
        self.check(f"'{self.program}' {ERROR} a --stack at /gone.so 10; '{self.program}' {ERROR} b"
                   "; true", "--report", self.report, status=FINDINGS)
        self.assertEqual(
            [result["locations"][0]["physicalLocation"] for result in self.sarif()["results"]],
            [{"artifactLocation": {"uri": "file:///gone.so"}, "address": {"relativeAddress": 16}},
             {"artifactLocation": {"uri": "sh"}}])

    def test_repeats_are_folded_across_processes(self):
        script = " & ".join([*(self.find(ERROR, f"QP {qp}") for qp in range(20)), "wait"])
        result = self.check(f"{script}; {self.find(ERROR, 'elsewhere', 'thread')}",
                            "--report", self.report, status=FINDINGS)
        self.assertEqual(result.stderr, count(2, 0))
        first, second = self.sarif()["results"]
        self.assertEqual((first["occurrenceCount"], second["occurrenceCount"]), (20, 1))
        self.assertEqual(len({each["pid"] for each in first["properties"]["processes"]}), 20)

    def test_there_is_a_report_however_the_command_ends(self):
        for end, status in ("exit 3", 3), ("kill -KILL $$", -signal.SIGKILL), (
                "kill -ALRM $PPID; exec sleep 1000", TIMED_OUT):
            result = self.check(f"{self.WHERE}; {self.find()}; rm report.sarif; {end}",
                                "--timeout", "1h", "--report", "report.sarif", status=status)
            self.assertTrue(result.stderr.endswith(count(1, 0)), result.stderr)
            self.assertEqual(self.kinds(), [ERROR])
            self.assertEqual(self.sarif()["invocations"][0]["executionSuccessful"], status == 3)
            self.assertFalse(Path(result.stdout.splitlines()[0]).parent.exists())
        self.check("true", "--report", self.report)
        self.assertEqual(self.kinds(), [])

    def test_what_cannot_be_recorded_fails_the_run(self):
        self.assertIn("No space left", self.check("", "--report=/dev/full", status=FAILURE).stderr)
        result = self.check('printf \'{"kind\' >>"$SOFTHCA_FINDINGS"', "--check", status=FAILURE)
        self.assertIn("some findings were lost", result.stderr)
        self.move_tree("tree")
        self.program.unlink()
        self.assertIn("--check needs", self.check("", "--check", status=FAILURE).stderr)

    def test_nested_runs(self):
        inner = self.scratch / "inner.sarif"
        result = self.check(f"{self.find()}; '{self.softhca}' run --report '{inner}' "
                            f"{self.find(WARNING)}; echo status $?",
                            "--report", self.report, status=FINDINGS)
        self.assertIn("status 0", result.stdout)
        self.assertEqual(result.stderr, count(0, 1) + count(1, 1))
        self.assertEqual((self.kinds(inner), self.kinds()), ([WARNING], [ERROR, WARNING]))

    def test_a_command_that_changes_its_user_and_directory(self):
        self.move_tree("tree")
        self.finder = shutil.copy(self.finder, self.scratch)
        self.scratch.chmod(0o755)
        (self.scratch / "s").write_text(f"{WARNING}:*")
        (self.scratch / "s").chmod(0o600)
        result = self.call("run", "--suppressions", "s", "--report", "report.sarif",
                           *harness.as_unprivileged(), "sh", "-c",
                           f"cd /; {self.find()}; {self.find(WARNING)}", status=FINDINGS)
        self.assertEqual((result.stderr, self.kinds()), (count(1, 0), [ERROR]))

    def test_nothing_is_left_of_a_run_that_is_killed(self):
        run = self.start([self.softhca, "run", "--suppressions", "/dev/null", "sh", "-c",
                          f"{self.WHERE}; exec sleep 1000"])
        findings = Path(self.read_line(run))
        self.assertTrue(findings.exists())
        os.killpg(run.pid, signal.SIGKILL)
        wait_for(lambda: not findings.parent.exists(), "the directory to go")
        late = self.finish(self.start(["sh", "-c", self.find()], SOFTHCA_FINDINGS=findings), 1)
        self.assertIn("will not count this finding", late.stdout)

    def test_nor_of_an_inner_run_at_the_time_limit(self):
        run = self.start([self.softhca, "run", "--check", "--timeout", "1h", self.softhca, "run",
                          "sh", "-c", f"trap '' TERM; {self.find()} >&2; {self.WHERE}; sleep 1000"])
        findings = Path(self.read_line(run))
        run.send_signal(signal.SIGALRM)
        self.assertTrue(self.finish(run, TIMED_OUT).stderr.endswith(count(1, 0)))
        wait_for(lambda: not findings.parent.exists(), "the directory to go")
