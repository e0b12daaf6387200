"""What Steelyard needs from a code host."""

from collections.abc import Iterator, Sequence
from typing import IO, Protocol

from steelyard.domain.errors import SteelyardError
from steelyard.domain.pulls import (
    AppliedChange,
    ChangedFile,
    Comment,
    InlineComment,
    PullReference,
    PullRequest,
    Thumb,
    Tree,
)


class ForgeError(SteelyardError):
    """After a write, this does not tell whether the write happened."""


class AbsentError(ForgeError):
    """It does not exist, or the token may not see it."""


class DeniedError(ForgeError):
    """The token may not do this."""


class RefusedError(ForgeError):
    """The request was understood and nothing was done: a comment outside the diff, say."""


class Forge(Protocol):
    def pull(self, reference: PullReference) -> PullRequest: ...

    def changes(self, pull: PullRequest) -> list[ChangedFile]: ...

    def merge_base(self, pull: PullRequest) -> str: ...

    def tree(self, pull: PullRequest, commit: str) -> Tree | None:
        """None if it is too large to list."""

    def read(self, pull: PullRequest, commit: str, path: str, limit: int) -> bytes | None:
        """None if it is no regular file. Raises TooLargeError past the limit."""

    def download(self, pull: PullRequest, commit: str, archive: IO[bytes]) -> None:
        """Writes a tar archive whose only top folder holds the tree."""

    def inline_comments(self, pull: PullRequest) -> list[Comment]: ...

    def latest_inline_comments(self, project: str) -> Iterator[Comment]:
        """Of all its pull requests, newest first."""

    def conversation(self, pull: PullRequest) -> list[Comment]: ...

    def thumbs(self, pull: PullRequest, comment: Comment) -> list[Thumb]: ...

    def applied_changes(self, pull: PullRequest) -> list[AppliedChange]: ...

    def can_write(self, project: str, person: str) -> bool: ...

    def own_name(self) -> str | None:
        """None for an app's token."""

    def is_short_of_requests(self) -> bool:
        """Whether less than a third of the rate limit was left at the last answer."""

    def post_review(self, pull: PullRequest, body: str, comments: Sequence[InlineComment]) -> None:
        """All or nothing."""

    def post_comment(self, pull: PullRequest, body: str) -> None: ...

    def edit_comment(self, pull: PullRequest, comment: Comment, body: str) -> None: ...
