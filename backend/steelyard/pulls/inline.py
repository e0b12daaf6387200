"""Which findings get an inline comment, where it stands and what it says."""

from collections import Counter
from collections.abc import Mapping, Sequence

from steelyard.domain.findings import RULE_SOURCE, Finding
from steelyard.domain.pulls import InlineComment
from steelyard.pulls.markers import finding_marker
from steelyard.pulls.patches import Patch
from steelyard.reports.markdown import code_span, escape, fenced
from steelyard.reports.plain_text import printable

# These keep a comment, marker included, well under GitHub's 65,536 characters.
_LONGEST_PROSE = 2_000
_LONGEST_FIX = 8_000
_MOST_STEPS = 8
_HOW_TO_ANSWER = "👍 or 👎, or reply `/steelyard accept` or `/steelyard reject <why>`"


def anchor_of(finding: Finding, patch: Patch | None) -> tuple[int, int] | None:
    """The fix's lines if the diff shows them, since a suggestion replaces just those."""
    if patch is None:
        return None
    fix = finding.fix
    if fix and fix.line <= finding.line <= fix.end_line and patch.shows(fix.line, fix.end_line):
        return fix.line, fix.end_line
    lines = range(finding.line, finding.end_line + 1)
    return next(((line, line) for line in lines if patch.shows(line, line)), None)


def comment_on(finding: Finding, anchor: tuple[int, int]) -> InlineComment:
    if finding.fix and len(finding.fix.replacement) > _LONGEST_FIX:
        finding = finding.model_copy(update={"fix": None})
    steps = [
        f"1. {code_span(f'{step.path}:{step.line}')} {escape(step.note[:200])}"
        for step in finding.flow[:_MOST_STEPS]
    ]
    facts = [", ".join(finding.reviewers), finding.rule, finding.cwe, finding.id]
    blocks = [
        f"**{finding.severity.capitalize()}:** {escape(finding.message[:_LONGEST_PROSE])}",
        escape(finding.explanation[:_LONGEST_PROSE]),
        "\n".join(steps),
        _fix_block(finding, anchor),
        f"<sub>{' · '.join(code_span(fact) for fact in facts if fact)} · {_HOW_TO_ANSWER}</sub>",
    ]
    body = "\n\n".join(filter(None, [finding_marker(finding), *blocks]))
    return InlineComment(path=finding.path, line=anchor[0], end_line=anchor[1], body=body)


def _fix_block(finding: Finding, anchor: tuple[int, int]) -> str:
    fix = finding.fix
    if fix is None:
        return ""
    # Shown with its control characters spelled out, a replacement would commit other code.
    if (fix.line, fix.end_line) == anchor and printable(fix.replacement) == fix.replacement:
        return fenced(fix.replacement, "suggestion") if fix.replacement else "```suggestion\n```"
    lines = f"line {fix.line}" if fix.line == fix.end_line else f"lines {fix.line}-{fix.end_line}"
    if not fix.replacement:
        return f"To fix it, delete {lines}."
    return f"To fix it, replace {lines} with:\n\n{fenced(fix.replacement)}"


def not_yet_posted(
    findings: Sequence[Finding], posted: Sequence[Finding], renames: Mapping[str, str]
) -> list[Finding]:
    """An id changes when its function is renamed, or a model files it under another category.

    So each comment whose id is gone still stands for one finding on the same code.
    """

    def likeness(finding: Finding) -> tuple[str, str, str]:
        kind = finding.category if finding.votes[0].source == RULE_SOURCE else ""
        return renames.get(finding.path, finding.path), kind, flagged_code(finding)

    ids, posted_ids = {found.id for found in findings}, {found.id for found in posted}
    spare = Counter(likeness(found) for found in posted if found.id not in ids)
    fresh = []
    for finding in findings:
        if finding.id not in posted_ids:
            spare[likeness(finding)] -= 1
            if spare[likeness(finding)] < 0:
                fresh.append(finding)
    return fresh


def flagged_code(finding: Finding) -> str:
    return "".join(finding.snippet.partition("\n")[0].split())
