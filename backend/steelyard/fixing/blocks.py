"""Search-and-replace blocks in a model's reply, applied to a text."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from steelyard.fixing.tasks import BadEditError
from steelyard.workspace.hunks import Hunk, with_hunks
from steelyard.workspace.line_changes import split_lines

_OPENING = re.compile(r"^[ \t]*<{5,9} ?SEARCH[ \t]*\n", re.MULTILINE)
_BLOCK = re.compile(rf"{_OPENING.pattern}(.*?)^[ \t]*>{{5,9}} ?REPLACE", re.MULTILINE | re.DOTALL)
_DIVIDER = re.compile(r"\s*={5,9}\s*")


def has_blocks(reply: str) -> bool:
    return bool(_OPENING.search(reply.replace("\r\n", "\n")))


def apply_blocks(text: str, reply: str) -> str:
    """All of the reply's blocks, or none. Each must match the text once."""
    reply = reply.replace("\r\n", "\n")
    bodies = _BLOCK.findall(reply)
    if not bodies or len(bodies) != len(_OPENING.findall(reply)):
        raise BadEditError("The reply has no complete SEARCH/REPLACE block.")
    for body in dict.fromkeys(bodies):
        text = _apply_block(text, split_lines(body))
    return text


def _apply_block(text: str, body: list[str]) -> str:
    lines = split_lines(text)
    dividers = [index for index, line in enumerate(body) if _DIVIDER.fullmatch(line)]
    if not dividers or not any(map(str.strip, body[: dividers[-1]])):
        raise BadEditError("A block needs lines to search for, then a line of =======.")
    # The code may hold a line that looks like the divider, so the longest search is tried first.
    for divider in reversed(dividers):
        search, replacement = body[:divider], body[divider + 1 :]
        starts = _places(lines, search) or _places(_bare(lines), _bare(search))
        if len(starts) == 1:
            if divider != dividers[-1] and not any(map(_DIVIDER.fullmatch, lines)):
                raise BadEditError("A block has more than one line of =======.")
            end = starts[0] + len(search)
            fitted = _reindent(replacement, search, lines[starts[0] : end])
            return with_hunks(text, [Hunk(starts[0], end, tuple(fitted))])
        if starts:
            places = ", ".join(str(start + 1) for start in starts[:5])
            raise BadEditError(f"A SEARCH matches at lines {places}. Quote more lines around it.")
    raise BadEditError(
        f"A SEARCH matches nothing. The nearest lines are:\n{_nearest(lines, search)}"
    )


def _places(lines: Sequence[str], search: Sequence[str]) -> list[int]:
    firsts = (index for index, line in enumerate(lines) if search and line == search[0])
    return [index for index in firsts if lines[index : index + len(search)] == search]


def _bare(lines: Sequence[str]) -> list[str]:
    return [line.strip() for line in lines]


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _reindent(replacement: list[str], search: list[str], found: list[str]) -> list[str]:
    """Indents the replacement as the file is, where the model indented its search otherwise."""
    if search == found:
        return replacement
    pairs = [(quoted, real) for quoted, real in zip(search, found, strict=True) if real.strip()]
    indents = {_indent_of(quoted): _indent_of(real) for quoted, real in reversed(pairs)}
    unchanged = dict(pairs)

    def fit(line: str) -> str:
        known = max(filter(line.startswith, indents), key=len, default=None)
        return line if known is None or not line.strip() else indents[known] + line[len(known) :]

    return [
        unchanged[line] if search.count(line) == 1 and line.strip() else fit(line)
        for line in replacement
    ]


def _nearest(lines: Sequence[str], search: Sequence[str]) -> str:
    matcher = SequenceMatcher(b="\n".join(_bare(search)), autojunk=False)

    def likeness(start: int) -> float:
        matcher.set_seq1("\n".join(_bare(lines[start : start + len(search)])))
        return matcher.quick_ratio()

    start = max(range(len(lines)), key=likeness, default=0)
    return "\n".join(lines[start : start + len(search)])
