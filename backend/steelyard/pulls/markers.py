"""The hidden first line of our comments. With it, a pull request is its own record of what was
posted, so nothing is posted twice and trust can be rebuilt with no store."""

import base64
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from steelyard.domain.findings import Finding
from steelyard.domain.pulls import Comment
from steelyard.forges.forge import DeniedError, Forge

SUMMARY_MARKER = "<!-- steelyard:summary -->"
_FINDING_MARKER = re.compile(r"<!-- steelyard:finding:1 ([A-Za-z0-9+/=]+) -->")
# The marker counts towards a comment's size limit.
_LONGEST_TEXT = 2_000


class Thread(NamedTuple):
    comment: Comment
    finding: Finding


def finding_marker(finding: Finding) -> str:
    left_out = {"explanation": "", "why": "", "flow": [], "citations": []}
    cut = {"snippet": finding.snippet[:_LONGEST_TEXT], "message": finding.message[:_LONGEST_TEXT]}
    kept = finding.model_copy(update=left_out | cut)
    packed = zlib.compress(kept.model_dump_json(exclude_defaults=True).encode())
    return f"<!-- steelyard:finding:1 {base64.b64encode(packed).decode()} -->"


def our_threads(forge: Forge, project: str, comments: Iterable[Comment]) -> Iterable[Thread]:
    for comment in comments:
        marker = _FINDING_MARKER.match(comment.body)
        if marker and comment.reply_to is None and _is_believed(forge, project, comment):
            # A comment whose marker was damaged in an edit is no longer ours.
            with suppress(ValueError, zlib.error):
                packed = base64.b64decode(marker[1])
                yield Thread(comment, Finding.model_validate_json(zlib.decompress(packed)))


def our_summary(forge: Forge, project: str, comments: Iterable[Comment]) -> Comment | None:
    marked = [comment for comment in comments if comment.body.startswith(SUMMARY_MARKER)]
    return next((it for it in reversed(marked) if _is_believed(forge, project, it)), None)


def _is_believed(forge: Forge, project: str, comment: Comment) -> bool:
    """Anyone can copy a marker, to pass a finding off as posted or to feed us false verdicts."""
    if comment.author is None:
        return False
    if comment.by_app or comment.author == forge.own_name():
        return True
    try:
        return forge.can_write(project, comment.author)
    except DeniedError:
        return False
