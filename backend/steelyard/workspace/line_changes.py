"""Which lines two versions of a file share."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

# Below this many pairs of lines, difflib can afford to match common lines such as blank ones.
_EXACT_PAIRS = 250_000


def kept_lines(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """The index of each unchanged line in `new`, to its index in `old`."""
    return dict(_match(old, new, range(len(old)), range(len(new))))


def changed_ranges(old_text: str, new_text: str) -> list[tuple[int, int]]:
    """The lines of `new_text` that were added or changed: inclusive ranges, counted from 1."""
    new = split_lines(new_text)
    kept = kept_lines(split_lines(old_text), new)
    ranges: list[tuple[int, int]] = []
    for line in (index + 1 for index in range(len(new)) if index not in kept):
        first = ranges.pop()[0] if ranges and ranges[-1][1] == line - 1 else line
        ranges.append((first, line))
    return ranges


def split_lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _match(
    old: Sequence[str], new: Sequence[str], before: range, after: range
) -> Iterator[tuple[int, int]]:
    for end, rest in ((0, slice(1, None)), (-1, slice(None, -1))):
        while before and after and old[before[end]] == new[after[end]]:
            yield after[end], before[end]
            before, after = before[rest], after[rest]
    if not (before and after):
        return
    rough = len(before) * len(after) > _EXACT_PAIRS
    sides = old[before.start : before.stop], new[after.start : after.stop]
    blocks = SequenceMatcher(None, *sides, autojunk=rough).get_opcodes()
    for tag, old_start, old_end, new_start, new_end in blocks:
        if tag == "equal":
            yield from zip(after[new_start:new_end], before[old_start:old_end], strict=True)
        elif rough and len(blocks) > 1:
            yield from _match(old, new, before[old_start:old_end], after[new_start:new_end])
