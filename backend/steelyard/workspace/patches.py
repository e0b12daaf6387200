"""Patches as `git apply` takes them, made from a file's very bytes."""

import io
from collections.abc import Collection, Iterator, Sequence

from steelyard.workspace.hunks import Hunk, hunks_between

CONTEXT = 3
# One character for each byte, so that any encoding passes through as it is.
_BYTES = "latin-1"
_NO_NEWLINE = "\n\\ No newline at end of file\n"
# Git takes a hunk with no context below it to stand at the end of the file. An empty line with no
# line end counts as context, and quotes nothing.
_BLANK_CONTEXT = _NO_NEWLINE


def patch_for(
    path: str, before: bytes, after: bytes, private: Collection[int] = (), context: int = CONTEXT
) -> bytes:
    """`private` holds the indexes of lines to leave out of the context."""
    old, new = _lines(before), _lines(after)
    hunks = hunks_between(old, new)
    if not hunks:
        return b""
    old_name, new_name = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    tab = "\t" if " " in path else ""
    parts = [f"diff --git {old_name} {new_name}\n--- {old_name}{tab}\n+++ {new_name}{tab}\n"]
    shift = 0
    for start, end, group in _groups(hunks, len(old), private, context):
        growth = sum(len(hunk.lines) - (hunk.end - hunk.start) for hunk in group)
        is_bare = group[-1].end == end < len(old) or start == end > 0
        count = end - start + is_bare
        sides = _range(start, count), _range(start + shift, count + growth)
        parts.append("@@ -{} +{} @@\n".format(*sides))
        parts += [*_body(old, start, end, group), _BLANK_CONTEXT * is_bare]
        shift += growth
    return "".join(parts).encode(_BYTES)


def _lines(data: bytes) -> list[str]:
    return [line.decode(_BYTES) for line in io.BytesIO(data)]


def _quoted(name: str) -> str:
    if not any(character < " " or character in '"\\\x7f' for character in name):
        return name.encode().decode(_BYTES)
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in name.encode()) + '"'


def _groups(
    hunks: Sequence[Hunk], length: int, private: Collection[int], context: int
) -> list[tuple[int, int, list[Hunk]]]:
    """Hunks whose contexts meet, with the lines that they cover together."""
    groups: list[tuple[int, int, list[Hunk]]] = []
    for hunk in hunks:
        above = range(max(0, hunk.start - context), hunk.start)
        start = max((index + 1 for index in above if index in private), default=above.start)
        below = range(hunk.end, min(length, hunk.end + context))
        end = min((index for index in below if index in private), default=below.stop)
        if groups and start <= groups[-1][1]:
            start, _, group = groups.pop()
            groups.append((start, end, [*group, hunk]))
        else:
            groups.append((start, end, [hunk]))
    return groups


def _range(start: int, count: int) -> str:
    return f"{start + 1 if count else start},{count}"


def _body(old: Sequence[str], start: int, end: int, group: Sequence[Hunk]) -> Iterator[str]:
    for hunk in group:
        yield from _marked(" ", old[start : hunk.start])
        yield from _marked("-", old[hunk.start : hunk.end])
        yield from _marked("+", hunk.lines)
        start = hunk.end
    yield from _marked(" ", old[start:end])


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    return (mark + line + ("" if line.endswith("\n") else _NO_NEWLINE) for line in lines)
