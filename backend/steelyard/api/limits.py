"""How often one person may start long work. Verdicts are never limited."""

import math
from collections import defaultdict, deque
from collections.abc import Callable

from fastapi import HTTPException

_WINDOW_SECONDS = 60


class RateLimit:
    def __init__(self, per_minute: int, clock: Callable[[], float]) -> None:
        self._per_minute = per_minute
        self._clock = clock
        self._starts: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=per_minute))

    def admit(self, person: str) -> None:
        now, starts = self._clock(), self._starts[person]
        if len(starts) == self._per_minute and (wait := starts[0] + _WINDOW_SECONDS - now) > 0:
            raise too_many(
                f"More than {self._per_minute} reviews and fix runs in a minute "
                "(server.reviews_per_minute).",
                math.ceil(wait),
            )
        starts.append(now)


def too_many(problem: str, seconds: int) -> HTTPException:
    detail = f"{problem} Try again in {seconds} s."
    return HTTPException(429, detail, headers={"Retry-After": str(seconds)})
