"""What a team has said outright: mutes and pins, lessons, and the places that it rejected."""

import hashlib
from typing import Any

from steelyard.domain.findings import RULE_SOURCE, Finding
from steelyard.domain.sources import PASTED_REPO
from steelyard.domain.verdicts import Control, Lesson
from steelyard.trust.ledger import Ledger, key_of
from steelyard.trust.policy import Judged
from steelyard.trust.wording import cosine, vectors_of

CONTROLS = key_of("controls")
REPOS = key_of("repos")
LONGEST_LESSON = 300
_KEPT_LESSONS = 200
_KEPT_REJECTIONS = 200
_REWORDED = 0.3
MARKED_LINES = 20


def set_control(ledger: Ledger, control: Control) -> None:
    controls = ledger.get(CONTROLS, {})
    key = key_of(control.target, control.repo, control.name)
    if control.action in ("mute", "pin"):
        controls[key] = control.model_dump()
    elif key in controls and control.action in ("reset", f"un{controls[key]['action']}"):
        del controls[key]
    ledger.put(CONTROLS, controls)


def controls_in(ledger: Ledger, repo: str | None) -> list[Control]:
    """Those for every repository come first, as a repository's own override them."""
    controls = [Control(**fields) for _, fields in sorted(ledger.get(CONTROLS, {}).items())]
    in_force = [control for control in controls if repo is None or control.repo in (None, repo)]
    return sorted(in_force, key=lambda control: control.repo is not None)


def lessons_key(repo: str) -> str:
    return key_of("lessons", repo)


def lessons_in(ledger: Ledger, repo: str | None) -> list[Lesson]:
    """Newest first."""
    keys = [lessons_key(name) for name in ([repo] if repo else ledger.get(REPOS, []))]
    ledger.preload(keys)
    found = [Lesson(**fields) for key in keys for fields in ledger.get(key, [])]
    return sorted(found, key=lambda lesson: -lesson.id)


def rewrite_lesson(ledger: Ledger, repo: str, lesson_id: int, text: str | None) -> None:
    """No text deletes it."""
    lessons = [
        lesson | {"text": _shortened(text)} if text and lesson["id"] == lesson_id else lesson
        for lesson in ledger.get(lessons_key(repo), [])
        if text or lesson["id"] != lesson_id
    ]
    ledger.put(lessons_key(repo), lessons)


def rejections_key(repo: str, path: str, symbol: str) -> str:
    return key_of("rejections", repo, path, symbol)


def remember_rejection(ledger: Ledger, judged: Judged) -> None:
    entry, finding = judged.entry, judged.finding
    if entry.note:
        lesson = Lesson(
            id=judged.position,
            repo=judged.repo,
            reviewers=judged.likeness.reviewers,
            rule=finding.rule,
            text=_shortened(entry.note),
            person=entry.person,
        )
        _append(ledger, lessons_key(judged.repo), lesson.model_dump(), _KEPT_LESSONS)
    rejection = [judged.position, finding.id, finding.marks, finding.category, finding.message]
    key = rejections_key(judged.repo, finding.path, finding.symbol)
    # Two pastes have nothing to do with each other, though they share a path.
    if finding.marks and judged.repo != PASTED_REPO:
        _append(ledger, key, rejection, _KEPT_REJECTIONS)


def forget_rejection(ledger: Ledger, judged: Judged) -> None:
    if judged.entry.note:
        rewrite_lesson(ledger, judged.repo, judged.position, None)
    key = rejections_key(judged.repo, judged.finding.path, judged.finding.symbol)
    ledger.put(key, [kept for kept in ledger.get(key, []) if kept[0] != judged.position])


def may_be_reworded(finding: Finding) -> bool:
    """A rule always quotes the same lines under the same category, so its finding keeps its id."""
    return all(vote.source != RULE_SOURCE for vote in finding.votes)


def was_rejected_in_other_words(
    ledger: Ledger, repo: str, finding: Finding, present: set[str]
) -> bool:
    """A rejected finding that is itself `present` in the review is another problem."""
    marks = set(marks_of(finding.snippet))
    rejections = ledger.get(rejections_key(repo, finding.path, finding.symbol), [])
    return any(
        category == finding.category or _likeness(message, finding.message) >= _REWORDED
        for _, finding_id, quoted, category, message in rejections
        if finding_id not in present and marks.intersection(quoted)
    )


def marks_of(snippet: str) -> list[str]:
    """As the store's script marks a finding's lines: blanks aside, and no bare brackets."""
    lines = (b"".join(line.split()) for line in snippet.encode().split(b"\n"))
    telling = [line for line in lines if len(line) > 3][:MARKED_LINES]
    return [hashlib.sha1(line, usedforsecurity=False).hexdigest()[:8] for line in telling]


def _likeness(first: str, second: str) -> float:
    vectors = vectors_of([first, second])
    return cosine(vectors[first], vectors[second])


def _append(ledger: Ledger, key: str, item: Any, kept: int) -> None:
    ledger.put(key, [*ledger.get(key, []), item][-kept:])


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= LONGEST_LESSON else f"{line[: LONGEST_LESSON - 1]}…"
