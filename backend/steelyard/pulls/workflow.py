"""Reports inside a GitHub Actions run, for a token that may not comment."""

import sys
from pathlib import Path

from steelyard.domain.findings import Finding, Severity
from steelyard.domain.reviews import Review
from steelyard.domain.settings import Settings
from steelyard.reports.plain_text import printable

_LEVELS = {Severity.CRITICAL: "error", Severity.HIGH: "error", Severity.MEDIUM: "warning"}
_IN_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_DATA | str.maketrans({":": "%3A", ",": "%2C"})


def report_in_workflow(
    review: Review, summary: str, summary_file: Path, settings: Settings
) -> None:
    with summary_file.open("a", encoding="utf-8") as file:
        file.write(f"{summary}\n")
    commands = [annotation(finding) for finding in review.shown[: settings.github.max_comments]]
    # The Action turns commands off, since our other output repeats the pull request's file names.
    if token := settings.environment.get("STEELYARD_RESUME_COMMANDS"):
        commands = [f"::{token}::", *commands, f"::stop-commands::{token}"]
    # The runner reads commands from both streams, and standard output holds the report.
    sys.stderr.writelines(f"{command}\n" for command in commands)


def annotation(finding: Finding) -> str:
    properties = {
        "file": finding.path,
        "line": finding.line,
        "endLine": finding.end_line,
        "title": f"Steelyard: {finding.rule}",
    }
    listed = ",".join(
        f"{k}={str(value).translate(_IN_PROPERTY)}" for k, value in properties.items()
    )
    text = printable(f"{finding.message}\n{finding.explanation}").translate(_IN_DATA)
    return f"::{_LEVELS.get(finding.severity, 'notice')} {listed}::{text}"
