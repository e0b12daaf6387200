"""Makes anyone's text safe to show: no character in it can steer a terminal or hide another."""

import re
from collections.abc import Sequence

# Control characters but for tab and newline, and those that reorder or break a line.
_STEERING = "\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_IN_TEXT = re.compile(f"[{_STEERING}]")
_IN_LINE = re.compile(f"[\t\n{_STEERING}]")


def printable(text: str) -> str:
    return _IN_TEXT.sub(_spelt_out, text)


def one_line(text: str) -> str:
    """For a path or a name, where even a newline could pass for more output."""
    return _IN_LINE.sub(_spelt_out, text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _spelt_out(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows as lines, with their columns aligned."""
    cells = [list(map(one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
