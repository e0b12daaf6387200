"""Sets the files of a selection against what they were at a commit."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from steelyard.domain.sources import SkippedFile, SourceFile
from steelyard.workspace.changes import Change
from steelyard.workspace.encoding import EncodingError, decode
from steelyard.workspace.git import Git, GitError
from steelyard.workspace.line_changes import changed_ranges
from steelyard.workspace.renames import match_renames


def old_texts(git: Git, changes: Sequence[Change], limit: int) -> dict[str, str]:
    """What the changed paths held before, where that was text."""
    try:
        blobs = git.blobs((change.old_blob for change in changes if change.old_blob), limit)
    except GitError as error:
        if not any(key.endswith(".promisor") for key in git.configuration):
            raise
        raise GitError(
            "This partial clone lacks the old versions of the changed files, and a review fetches "
            "nothing. Run `git diff --stat BASE...` first, which fetches them."
        ) from error
    texts = {}
    for change in changes:
        with suppress(EncodingError):
            if change.old_blob in blobs:
                texts[change.path] = decode(blobs[change.old_blob])
    return texts


def renames_among(
    changes: Sequence[Change], before: Mapping[str, str], files: Mapping[str, SourceFile]
) -> dict[str, str]:
    gone = {c.path: before[c.path] for c in changes if c.deleted and c.path in before}
    added = {c.path: files[c.path].text for c in changes if not c.old_blob and c.path in files}
    return match_renames(gone, added)


def narrow(file: SourceFile, old_text: str | None) -> SourceFile | SkippedFile:
    """The file with only its new and changed lines under review."""
    if old_text is None:
        return file
    if changed := changed_ranges(old_text, file.text):
        return file.model_copy(update={"changed": changed})
    return SkippedFile(path=file.path, reason="no line was added or changed")
