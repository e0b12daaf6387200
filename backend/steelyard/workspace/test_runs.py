"""One run of the tests, and what its runner says of each test."""

import os
import re
import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from steelyard.workspace.scratch_commands import ScratchCommands

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# In order: go, cargo, TAP, unittest, Node and Jest, Jest and Vitest by file, mocha.
_FAILED = re.compile(
    r"^\s*--- FAIL: (\S+)|^FAIL\t(\S+)"
    r"|^test (.+?)(?: \(line \d+\))? \.\.\. FAILED$"
    r"|^\s*not ok \d+ (?:- )?(?!.*# TODO)(.+)"
    r"|^(?:FAIL|ERROR): (\w+ \([\w.]+\).*)"
    r"|^\s*[✖✕●] (?!failing tests:|Console$)(.+?)(?: \([\d.]+ ?m?s\))?$"
    r"|^ ?FAIL +(.+?)(?: \([\d.]+ ?m?s\))?$"
    r"|^ {4,}\d+\) (.+)",
    re.MULTILINE,
)
_PASSED = re.compile(
    r"^\s*--- PASS: |^test .+ \.\.\. ok$|^\s*ok \d+ (?!.*# (?i:skip|todo))|^\s*[✔✓] |^PASS +\S",
    re.MULTILINE,
)
# Jest and Vitest name only the files that pass, and total the tests.
_PASSED_TOTAL = re.compile(r"^\s*Tests:? +(?:.*[,|] )?(\d+) passed", re.MULTILINE)
_UNITTEST_TOTAL = re.compile(r"^Ran (\d+) tests? in .*\n\n(.*)", re.MULTILINE)
_FOUND_NONE = re.compile(
    r"\[no test files\]|^running 0 tests|^Ran 0 tests|^. tests 0$|No tests to run", re.MULTILINE
)
_SUREFIRE_REPORTS = ("", "*/", "*/*/")


@dataclass(frozen=True)
class SuiteRun:
    code: int | None  # None if it was stopped at a limit
    output: str
    passed: int  # as far as the runner tells
    failed: Counter[str]
    empty: bool  # the runner says that it ran no test

    @property
    def ok(self) -> bool:
        return self.code == 0


def run_suite(commands: ScratchCommands, command: str) -> SuiteRun:
    scratch = commands.scratch
    junit = scratch.folder / "pytest.xml"
    for stale in _reports(scratch.root, junit):
        stale.unlink()
    asked = {
        "PYTEST_ADDOPTS": f"--continue-on-collection-errors --junitxml={shlex.quote(str(junit))}",
        "GOFLAGS": "-v",
    }
    variables = {name: f"{commands.environment.get(name, '')} {asked[name]}" for name in asked}
    finished = commands.run(command, variables)
    output = _COLOUR.sub("", finished.output.decode(errors="replace"))
    output = output.replace(f"{scratch.root}{os.sep}", "")
    return read_results(finished.code, output, _reports(scratch.root, junit))


def _reports(root: Path, junit: Path) -> list[Path]:
    patterns = (f"{module}target/surefire-reports/TEST-*.xml" for module in _SUREFIRE_REPORTS)
    found = [report for pattern in patterns for report in root.glob(pattern)]
    inside = [report for report in found if report.resolve().is_relative_to(root)]
    return [*inside, junit] if junit.is_file() else inside


def read_results(code: int | None, output: str, reports: list[Path]) -> SuiteRun:
    passed, failed = _read_output(output)
    for case in (case for report in reports for case in _cases(report)):
        marks = {child.tag for child in case}
        if marks & {"failure", "error"}:
            failed[".".join(filter(None, (case.get("classname"), case.get("name"))))] += 1
        elif "skipped" not in marks:
            passed += 1
    empty = not (passed or failed) and bool(reports or _FOUND_NONE.search(output))
    return SuiteRun(code, output, passed, failed, empty)


def _cases(report: Path) -> list[ElementTree.Element]:
    try:
        return list(ElementTree.parse(report).iter("testcase"))
    except ElementTree.ParseError:  # its writer was stopped at the time limit
        return []


def _read_output(output: str) -> tuple[int, Counter[str]]:
    failed = Counter(match[match.lastindex or 0].strip() for match in _FAILED.finditer(output))
    passed = sum(map(int, _PASSED_TOTAL.findall(output))) or len(_PASSED.findall(output))
    for total, ending in _UNITTEST_TOTAL.findall(output):
        passed += max(0, int(total) - sum(map(int, re.findall(r"=(\d+)", ending))))
    return passed, failed
