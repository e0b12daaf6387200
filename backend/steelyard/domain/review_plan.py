"""What a review would ask of models, worked out without a call."""

from steelyard.domain.record import Record
from steelyard.domain.sources import SkippedFile


class PlannedBatch(Record):
    paths: list[str]  # a part of a file has its lines after the path
    tokens: int


class PlannedReviewer(Record):
    name: str
    models: list[str]
    calls: int = 0
    cached_calls: int = 0
    input_tokens: int = 0
    note: str | None = None


class ReviewPlan(Record):
    batches: list[PlannedBatch] = []
    reviewers: list[PlannedReviewer] = []
    skipped: list[SkippedFile] = []
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    token_budget: int | None = None
