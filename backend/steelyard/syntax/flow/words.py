"""A quick test of whether some source is worth analysing."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache

from tree_sitter import Node

from steelyard.syntax.parsing import ParsedFile

_WORDS_ONLY = bytes(
    byte if byte < 128 and (chr(byte).isalnum() or chr(byte) == "_") else 32 for byte in range(256)
)
_LONG_QUOTES = (b'"""', b"'''")


class Words:
    """Identifiers are matched whole, and anything else wherever it stands."""

    def __init__(self, words: Iterable[str]) -> None:
        distinct = set(words)
        self._identifiers = {word.encode() for word in distinct if word.isidentifier()}
        self._fragments = [word.encode() for word in distinct if not word.isidentifier()]

    def occur_in(self, source: bytes) -> bool:
        return not self._identifiers.isdisjoint(_identifiers_in(source)) or any(
            fragment in source for fragment in self._fragments
        )

    def places_in(self, file: ParsedFile) -> list[int]:
        """Their offsets, in order, outside comments and docstrings."""
        source = file.source
        spaced = b" %b " % source.translate(_WORDS_ONLY)
        present = self._identifiers & _identifiers_in(source)
        searches = [(b" %b(?= )" % word, spaced) for word in present]
        searches += [(re.escape(word), source) for word in self._fragments if word in source]
        places = (found.start() for search in searches for found in re.finditer(*search))
        return sorted(place for place in places if not _is_prose(file, place))


def any_within(places: Sequence[int], node: Node) -> bool:
    return bisect_left(places, node.start_byte) < bisect_left(places, node.end_byte)


def _is_prose(file: ParsedFile, place: int) -> bool:
    node = file.root.descendant_for_byte_range(place, place + 1) or file.root
    if node.type != "string_content":
        return node.type.endswith("comment")
    is_long = file.source.endswith(_LONG_QUOTES, 0, node.start_byte)
    holder = node.parent.parent if is_long and node.parent else None
    return holder is not None and holder.type in ("expression_statement", "block", "module")


@lru_cache(maxsize=1)  # a file is asked about more than once in a row
def _identifiers_in(source: bytes) -> frozenset[bytes]:
    return frozenset(source.translate(_WORDS_ONLY).split())
