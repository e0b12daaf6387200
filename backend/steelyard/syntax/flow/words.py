"""A quick test of whether some source is worth analysing."""

from collections.abc import Iterable
from functools import lru_cache

_WORDS_ONLY = bytes(
    byte if byte < 128 and (chr(byte).isalnum() or chr(byte) == "_") else 32 for byte in range(256)
)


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


@lru_cache(maxsize=1)  # a file is asked about more than once in a row
def _identifiers_in(source: bytes) -> frozenset[bytes]:
    return frozenset(source.translate(_WORDS_ONLY).split())
