"""A review cut down to what is new, so that an old codebase can start from where it is."""

from collections import Counter
from typing import TypeVar

from steelyard.domain.findings import Finding
from steelyard.domain.reviews import Review

AnyReview = TypeVar("AnyReview", bound=Review)


def only_new(review: AnyReview) -> AnyReview:
    leaders = {finding.id: finding for finding in review.findings if finding.id == finding.group}
    heirs: dict[str, str] = {}
    findings = []
    for finding in review.findings:
        leader = leaders.get(finding.group or "")
        if finding.novelty == "new":
            orphaned = leader and leader.novelty != "new" and finding.verdict is None
            findings.append(_regroup(finding, leader, heirs) if leader and orphaned else finding)
    left_out = len(review.findings) - len(findings)
    return review.model_copy(
        update={
            "findings": findings,
            "counts": dict(Counter(f.severity for f in findings if not f.folded)),
            "notes": review.notes
            + [f"Recurring findings left out: {left_out:,}."] * (left_out > 0),
        }
    )


def _regroup(finding: Finding, leader: Finding, heirs: dict[str, str]) -> Finding:
    """A new nit must not stay hidden beneath an old one that is no longer reported."""
    heir = heirs.setdefault(leader.id, finding.id)
    standing = {"folded": leader.folded, "why": leader.why} if heir == finding.id else {}
    return finding.model_copy(update={"group": heir, **standing})
