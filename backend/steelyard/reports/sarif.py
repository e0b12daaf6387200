"""A review as SARIF 2.1.0, in the form that GitHub code scanning takes."""

import json
import re
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from steelyard.domain.categories import CATEGORIES
from steelyard.domain.findings import Finding, Fix, Severity
from steelyard.domain.reviews import Review

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = dict(zip(Severity, ("note", "note", "warning", "error", "error"), strict=True))
_SECURITY_SEVERITIES = dict(zip(Severity, ("1.0", "3.0", "5.5", "8.0", "9.5"), strict=True))

Json = dict[str, Any]


def render_sarif(review: Review, *, folded: bool = False) -> str:
    """Code scanning would raise an alert even for a suppressed result, so folded ones stay out."""
    findings = review.findings if folded else review.shown
    gravest: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda one: -one.severity.rank):
        gravest.setdefault(finding.rule, finding)
    indexes = {rule: index for index, rule in enumerate(sorted(gravest))}
    driver = {
        "name": "Steelyard",
        "version": version("steelyard"),
        "rules": [_rule(gravest[rule]) for rule in indexes],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [_invocation(review)],
        "results": [_result(finding, indexes[finding.rule]) for finding in findings],
        "properties": {"review": review.id, "repo": review.repo, "score": review.score},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _invocation(review: Review) -> Json:
    gaps = [{"level": "error", "message": _message(gap)} for gap in review.missing]
    skipped = [
        {
            "level": "note",
            "message": _message(f"Skipped: {file.reason}"),
            "locations": [_location(file.path, 0, 0)],
        }
        for file in review.files
        if file.status == "skipped"
    ]
    return {
        "executionSuccessful": review.status == "complete",
        "toolExecutionNotifications": gaps + skipped,
    }


def _rule(finding: Finding) -> Json:
    title = finding.category.replace("-", " ").capitalize() or finding.rule
    explanation = finding.explanation or finding.message or title
    category = CATEGORIES.get(finding.category)
    angle = category.specialist if category else finding.reviewer
    cwe = [f"external/cwe/{finding.cwe.lower()}"] if finding.cwe else []
    properties: Json = {"tags": [angle, *cwe]}
    if angle == "security":
        properties["security-severity"] = _SECURITY_SEVERITIES[finding.severity]
    return {
        "id": finding.rule,
        "shortDescription": {"text": title},
        "fullDescription": {"text": explanation[:1000]},
        "help": {"text": explanation},
        "defaultConfiguration": {"level": _LEVELS[finding.severity]},
        "properties": properties,
    }


def _result(finding: Finding, rule_index: int) -> Json:
    result: Json = {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": _LEVELS[finding.severity],
        "message": _message(finding.message or finding.rule),
        "locations": [_location(finding.path, finding.line, finding.end_line)],
        "partialFingerprints": {"primaryLocationLineHash": f"{finding.id}:1"},
        "baselineState": "new" if finding.novelty == "new" else "unchanged",
        "rank": round(100 * finding.score, 1),
        "properties": finding.model_dump(
            mode="json", include={"id", "severity", "category", "reviewers", "explanation"}
        ),
    }
    if finding.folded:
        result["suppressions"] = [{"kind": "external", "justification": finding.why}]
    if finding.flow:
        steps = [
            {
                "location": _location(step.path, step.line, step.line)
                | {"message": _message(step.note)}
            }
            for step in finding.flow
        ]
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    if finding.fix:
        result["fixes"] = [_fix(finding.path, finding.fix)]
    return result


def _fix(path: str, fix: Fix) -> Json:
    # A region with no columns stops short of its last line end.
    lines = {"startLine": fix.line, "startColumn": 1, "endLine": fix.end_line + 1, "endColumn": 1}
    replacement = {"deletedRegion": lines, "insertedContent": {"text": fix.replacement}}
    return {"artifactChanges": [{"artifactLocation": _file(path), "replacements": [replacement]}]}


def _location(path: str, line: int, end_line: int) -> Json:
    region = {"startLine": max(line, 1), "endLine": max(line, end_line, 1)}
    return {"physicalLocation": {"artifactLocation": _file(path), "region": region}}


def _file(path: str) -> Json:
    return {"uri": quote(path), "uriBaseId": "%SRCROOT%"}


def _message(text: str) -> Json:
    """In a SARIF message, brackets can make a link and braces a placeholder."""
    unlinked = re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text
    return {"text": re.sub("[{}]", r"\g<0>\g<0>", unlinked)}
