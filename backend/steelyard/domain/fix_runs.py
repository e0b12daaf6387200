"""One run from accepted findings to a patch. Every text in these records has its secrets masked."""

from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Literal

from steelyard.domain.findings import Severity
from steelyard.domain.panel import Usage
from steelyard.domain.record import Record

FixStatus = Literal["queued", "running", "complete", "incomplete", "cancelled"]
FixStage = Literal["trust", "review", "coder", "tests", "judge"]


class Fate(StrEnum):
    PENDING = "pending"
    FIXED = "fixed"
    GONE = "gone"  # its code had changed, and the problem with it, before the run began
    NEEDS_MODEL = "needs_model"
    DECLINED = "declined"  # the coder holds the finding to be false
    NO_EDIT = "no_edit"  # no usable edit could be made
    FAILED_TESTS = "failed_tests"
    UNPROVEN = "unproven"  # the tests fail with the fix and without it
    REJECTED = "rejected"  # by the judge
    UNJUDGED = "unjudged"  # the judge's model failed, and a model's edit needs its ruling

    @property
    def label(self) -> str:
        return "needs a model" if self is Fate.NEEDS_MODEL else self.replace("_", " ")


_UNTRIED = (Fate.NEEDS_MODEL, Fate.DECLINED)


class Proof(StrEnum):
    """What the tests say."""

    PASSED = "passed"
    NO_NEW_FAILURES = "no_new_failures"  # some tests fail or flake without the fixes too
    FAILED = "failed"
    NOT_TESTED = "not_tested"

    @property
    def label(self) -> str:
        return f"tests {self}" if self in (Proof.PASSED, Proof.FAILED) else self.replace("_", " ")


class FixRequest(Record):
    """What to fix. It may come over HTTP, so it never holds a command."""

    review_id: str | None = None  # unset, all accepted findings that are still in the tree
    finding_ids: list[str] | None = None  # only these of the accepted findings
    tests: bool = True
    auto: bool = False


class FixOutcome(Record):
    """What became of one finding."""

    finding_id: str
    path: str
    line: int
    rule: str
    reviewer: str
    severity: Severity
    message: str
    accepted: bool = True  # by a person, and not picked by `--auto`
    fate: Fate = Fate.PENDING
    reason: str = ""  # the judge's ruling, the coder's objection, or what went wrong
    coder: Literal["rule", "model"] | None = None
    tests: Proof = Proof.NOT_TESTED
    test_output: str = ""  # the end of the failing run that is blamed on it
    attempts: int = 0
    round: int = 1
    diff: str = ""  # of the last edit tried, whether or not it landed


class GateReport(Record):
    """What the tests say of the patch as a whole."""

    status: Proof = Proof.NOT_TESTED
    detail: str = ""
    command: str | None = None
    runs: int = 0
    seconds: float = 0.0
    already_failing: list[str] = []
    flaky: list[str] = []
    output: str = ""  # the end of the run before any fix, if that failed


class ChangedFile(Record):
    path: str
    added: int
    removed: int


class FileComparison(Record):
    """Both sides of a changed file, for reading. Only the patch is exact."""

    path: str
    language: str | None
    before: str
    after: str


class FixRun(Record):
    id: str
    repo: str
    request: FixRequest
    root: Path | None = None  # the tree that it can be applied to; None for stored code
    created_at: datetime
    status: FixStatus = "queued"
    stage: FixStage | None = None
    rounds: int = 0
    outcomes: list[FixOutcome] = []  # most trusted first
    tests: GateReport = GateReport()
    score: float | None = None  # the judge's, from 0 to 10
    summary: str = ""
    missing: list[str] = []  # what makes it incomplete, a sentence each
    notes: list[str] = []
    files: list[ChangedFile] = []
    diff: str = ""  # the patch, for reading
    applied: Literal["no", "applied", "reverted"] = "no"
    usage: Usage = Usage()
    seconds: float = 0.0

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def unfixed(self) -> list[FixOutcome]:
        """What a person accepted, or `--auto` tried to fix, and is still there."""
        left = (each for each in self.outcomes if each.fate not in (Fate.FIXED, Fate.GONE))
        return [each for each in left if each.accepted or each.fate not in _UNTRIED]


class FixProgress(Record):
    kind: Literal["stage"] = "stage"
    stage: FixStage
    text: str


class FateChanged(Record):
    kind: Literal["fate"] = "fate"
    outcome: FixOutcome


class FixRunUpdated(Record):
    """The stored run has changed, and can be read again."""

    kind: Literal["fix"] = "fix"
    status: FixStatus


FixEvent = FixProgress | FateChanged | FixRunUpdated
# It may be called from any thread.
FixListener = Callable[[FixEvent], None]
