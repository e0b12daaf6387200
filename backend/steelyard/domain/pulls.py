"""A pull request and what is said on it, in terms that any forge can supply."""

from datetime import datetime
from typing import Literal

from steelyard.domain.record import Record


class PullReference(Record):
    project: str  # owner/name
    number: int
    host: str | None = None  # known only if an address was given

    def __str__(self) -> str:
        return f"{self.project}#{self.number}"


class PullRequest(Record):
    reference: PullReference
    project_url: str
    state: Literal["open", "closed", "merged"]
    closed_at: datetime | None
    head: str
    base: str
    changed_files: int


class ChangedFile(Record):
    path: str
    previous_path: str | None = None
    status: Literal["added", "removed", "renamed", "modified"]
    additions: int
    deletions: int
    patch: str | None = None  # its hunks, unless the forge finds them too large to show


class Tree(Record):
    paths: frozenset[str]
    links: frozenset[str]  # symbolic links and submodules


class Comment(Record):
    id: int
    number: int  # of the pull request
    author: str | None  # None if the account is gone
    by_app: bool
    body: str
    at: datetime
    reply_to: int | None = None
    has_votes: bool = False


class Thumb(Record):
    person: str
    up: bool
    at: datetime


class AppliedChange(Record):
    """A commit that the forge made for a person, so that its author cannot be forged."""

    person: str
    at: datetime
    files: list[ChangedFile]


class InlineComment(Record):
    path: str
    line: int
    end_line: int
    body: str
