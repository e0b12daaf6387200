"""A review of a large tree, done one unit at a time."""

from pathlib import Path
from typing import Literal

from steelyard.domain.record import Record
from steelyard.domain.reviews import Review
from steelyard.domain.settings.review import ReviewSettings


class Unit(Record):
    """The files of one package, or of a few small ones."""

    name: str
    paths: list[str]
    lines: int
    branches: int  # stands for complexity
    changes: int  # to its files, in recent commits
    digest: str  # of all that its result depends on


class UnitReport(Record):
    name: str
    files: int
    lines: int
    status: Literal["waiting", "complete", "incomplete", "failed"] = "waiting"
    error: str | None = None
    review_id: str | None = None
    score: int | None = None
    findings: int = 0  # shown ones


class Scan(Record):
    """What was asked for, so that it can be resumed."""

    id: str
    root: Path
    paths: list[Path]
    review: ReviewSettings
    model_named: bool


class ScanReview(Review):
    units: list[UnitReport]
