"""All that was learned, as named JSON values that are read only when needed."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

Fetch = Callable[[list[str]], Sequence[str | None]]


@lru_cache(maxsize=16_384)
def key_of(kind: str, *names: str | None) -> str:
    """A name of None stands for all repositories."""
    return "\x1f".join((kind, *(name or "" for name in names)))


class Ledger:
    """Without `fetch` it starts empty, and lives in memory alone."""

    def __init__(self, fetch: Fetch | None = None) -> None:
        self._fetch = fetch
        self._values: dict[str, Any] = {}
        self._changed: set[str] = set()

    def preload(self, keys: Iterable[str]) -> None:
        """Reads these in one trip, where `get` would make one for each."""
        if self._fetch and (missing := list(set(keys).difference(self._values))):
            for key, text in zip(missing, self._fetch(missing), strict=True):
                self._values[key] = None if text is None else json.loads(text)

    def get(self, key: str, empty: Any = None) -> Any:
        if key not in self._values:
            self.preload([key])
        return self._values.get(key) or empty

    def put(self, key: str, value: Any) -> None:
        """An empty value removes the key, so that what is taken back leaves no trace."""
        self._values[key] = value or None
        self._changed.add(key)

    def take_changes(self) -> dict[str, str | None]:
        """The JSON of each value put since the last call; None for one that is gone."""
        encode = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode
        changed, self._changed = self._changed, set()
        return {key: encode(value) if (value := self._values[key]) else None for key in changed}
