"""Reads people's verdicts out of what they did on our comments."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from steelyard.domain.pulls import AppliedChange, Comment, Thumb
from steelyard.domain.verdicts import LONGEST_NOTE
from steelyard.pulls.markers import Thread
from steelyard.pulls.patches import parse_patch
from steelyard.syntax.secrets import mask_secrets

_COMMAND = re.compile(r"\s*/steelyard[ \t]+(accept|reject)\b[:,]?(.*)", re.IGNORECASE | re.DOTALL)


class Answer(NamedTuple):
    at: datetime
    person: str
    accepted: bool
    note: str = ""


def last_answers(
    thread: Thread,
    thumbs: Sequence[Thumb],
    comments: Sequence[Comment],
    applied: Sequence[AppliedChange],
) -> dict[str, Answer]:
    """Each person's last word. A thumb that only repeats a reply leaves the reply's reason."""
    answers = [
        *(Answer(thumb.at, thumb.person, thumb.up) for thumb in thumbs),
        *_commands(thread, comments),
        *(Answer(it.at, it.person, True) for it in applied if _applies_suggestion(it, thread)),
    ]
    last: dict[str, Answer] = {}
    for answer in sorted(answers, key=lambda it: it.at):
        earlier = last.get(answer.person)
        if earlier is None or earlier.accepted != answer.accepted or answer.note:
            last[answer.person] = answer
    return last


def _commands(thread: Thread, comments: Sequence[Comment]) -> Iterator[Answer]:
    for reply in comments:
        command = _COMMAND.match(reply.body) if reply.reply_to == thread.comment.id else None
        if command and reply.author:
            note = mask_secrets(command[2].strip())[:LONGEST_NOTE]
            yield Answer(reply.at, reply.author, command[1].lower() == "accept", note)


def _applies_suggestion(change: AppliedChange, thread: Thread) -> bool:
    finding = thread.finding
    patch = next((parse_patch(it.patch) for it in change.files if it.path == finding.path), None)
    if patch is None or finding.fix is None or change.at < thread.comment.at:
        return False
    if suggested := finding.fix.replacement:
        return patch.after.count(f"\n{suggested}") > patch.before.count(f"\n{suggested}")
    flagged = f"\n{finding.snippet}\n"
    return mask_secrets(patch.after).count(flagged) < mask_secrets(patch.before).count(flagged)
