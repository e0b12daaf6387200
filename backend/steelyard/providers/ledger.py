"""What a run has spent on models, and whether it may spend more."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition

from steelyard.domain.panel import Usage
from steelyard.providers.errors import ModelUnusableError

TYPICAL_REPLY_TOKENS = 500


class Ledger:
    def __init__(self, budget: int | None, spent: Usage) -> None:
        self._budget = budget
        self._spent = spent.input_tokens + spent.output_tokens
        self._reserved = 0
        self._by_role: defaultdict[str, Usage] = defaultdict(Usage)
        self._changed = Condition()

    def usage(self, role: str) -> Usage:
        with self._changed:
            return self._by_role[role]

    def record(self, role: str, usage: Usage) -> None:
        with self._changed:
            self._by_role[role] += usage
            self._spent += usage.input_tokens + usage.output_tokens

    @contextmanager
    def reserve(self, prompt_tokens: int) -> Iterator[None]:
        """Sets a call's likely cost aside, so that calls in parallel cannot overspend together."""
        cost = prompt_tokens + TYPICAL_REPLY_TOKENS
        with self._changed:
            while self._budget and self._spent + self._reserved + cost > self._budget:
                if not self._reserved:
                    raise ModelUnusableError(
                        f"The token budget of {self._budget:,} does not cover more calls."
                    )
                self._changed.wait()
            self._reserved += cost
        try:
            yield
        finally:
            with self._changed:
                self._reserved -= cost
                self._changed.notify_all()
