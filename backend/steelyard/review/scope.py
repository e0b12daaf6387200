"""Which findings a review reports: those on the lines under review that no comment silences."""

import re
from collections.abc import Iterator

from steelyard.domain.findings import Finding, Problem
from steelyard.domain.sources import Origin, Snapshot, SourceFile

_COMMENT = r"(?:#|//|/\*|--|;|%|\*|')"
_IGNORE = re.compile(rf"{_COMMENT}\s*steelyard:\s*ignore(?:\[([^\]]*)\]|(?![\w\[-]))")
_COMMENT_LINE = re.compile(rf"\s*(?:\{{|<!)?{_COMMENT}")
_ANY_SUPPRESSION = re.compile(
    rf"{_COMMENT}\s*(steelyard:\s*ignore|(?:(?:ruff|flake8):\s*)?noqa|ruff:\s*(?:disable|ignore)"
    r"|nosec|nosemgrep|nolint|eslint-disable)\b",
    re.IGNORECASE,
)


def is_in_scope(snapshot: Snapshot, problem: Problem) -> bool:
    file = snapshot.by_path.get(problem.path)
    if file is None:
        return False
    if not problem.line or file.is_under_review(problem.line, problem.end_line):
        return True
    # A pull request answers for an old sink that its new lines feed.
    return snapshot.origin is Origin.PULL_REQUEST and any(
        snapshot.by_path[step.path].is_under_review(step.line, step.line)
        for step in problem.flow
        if step.path in snapshot.by_path
    )


def is_silenced(snapshot: Snapshot, finding: Finding) -> bool:
    """By `steelyard: ignore[rule]` on the finding's first line, or alone on the line above."""
    file = snapshot.by_path[finding.path]
    for line in (finding.line, finding.line - 1):
        text = file.excerpt(line, line)
        comment = _IGNORE.search(text) if "steelyard" in text else None
        if not comment or _is_added_by_pull_request(snapshot, file, line):
            continue
        if line == finding.line or _COMMENT_LINE.match(text):
            names = {finding.category, *(vote.rule for vote in finding.votes)}
            if comment[1] is None or names.intersection(comment[1].replace(",", " ").split()):
                return True
    return False


def added_suppressions(snapshot: Snapshot) -> Iterator[str]:
    """A sentence for each comment by which a pull request would silence a reviewer."""
    if snapshot.origin is not Origin.PULL_REQUEST:
        return
    for file in snapshot.files:
        for line, text in enumerate(file.lines, 1):
            if (found := _ANY_SUPPRESSION.search(text)) and file.is_under_review(line, line):
                yield f"{file.path}:{line} adds a suppression comment ({found[1]})."


def _is_added_by_pull_request(snapshot: Snapshot, file: SourceFile, line: int) -> bool:
    return snapshot.origin is Origin.PULL_REQUEST and file.is_under_review(line, line)
