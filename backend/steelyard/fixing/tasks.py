"""A finding on its way to a fix, and the edits that are made for it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from steelyard.domain.errors import SteelyardError
from steelyard.domain.findings import Finding, RaisedFinding
from steelyard.domain.fix_runs import Fate, Proof
from steelyard.workspace.hunks import Span, follow, merge

# The text of each file, by path.
Texts = Mapping[str, str]


class BadEditError(SteelyardError):
    """An edit that cannot be used. The message is written for the coder too."""


@dataclass(eq=False)
class Task:
    finding: Finding
    text: str  # the version of its file in which `span` and `raised` hold
    span: Span
    raised: RaisedFinding | None  # what a built-in rule says of it, if one can check it
    stale: bool = False  # its file has changed since the review
    round: int = 1
    asked: int = 0  # the model's edits that were refused
    rule_fix_failed: bool = False
    setback: "Setback | None" = None  # the last one, which the coder is told of
    covered_in: str | None = None  # a text in which the coder found it mended by another fix

    @property
    def refusals(self) -> int:
        return self.asked + self.rule_fix_failed

    @property
    def path(self) -> str:
        return self.finding.path

    def span_in(self, text: str) -> Span | None:
        return follow(self.span, self.text, text)


@dataclass(frozen=True, eq=False)
class Edit:
    task: Task
    before: str
    after: str
    coder: Literal["rule", "model"]

    @property
    def path(self) -> str:
        return self.task.path


@dataclass(frozen=True)
class Setback:
    """Why a task has no fix yet."""

    task: Task
    fate: Fate
    reason: str
    edit: Edit | None = None
    tests: Proof = Proof.NOT_TESTED
    output: str = ""  # of the tests
    final: bool = False  # another try would not help


# What is wrong with the second texts, which these edits made from the first.
Fault = Callable[[Texts, Texts, Sequence[Edit]], Setback | None]


def compose(texts: Texts, edits: Iterable[Edit]) -> dict[str, str] | None:
    """The texts with all of these edits, or None if one needs an edit that is not among them."""
    composed = dict(texts)
    for edit in edits:
        merged = merge(edit.before, composed[edit.path], edit.after)
        if merged is None:
            return None
        composed[edit.path] = merged
    return composed


def sift(texts: Texts, edits: Sequence[Edit], fault: Fault) -> tuple[list[Edit], list[Setback]]:
    """Tries the edits together, and on a fault by halves. Earlier edits have the right of way.

    An edit that is in neither result lost what it was built on, and has to be made again.
    """
    composed = compose(texts, edits)
    setback = None if composed is None else fault(texts, composed, edits)
    if composed is not None and setback is None:
        return list(edits), []
    if len(edits) == 1:
        return [], [setback] if setback else []
    first, early = sift(texts, edits[: len(edits) // 2], fault)
    second, late = sift(compose(texts, first) or texts, edits[len(edits) // 2 :], fault)
    return first + second, early + late
