"""What all of a process's calls to one server share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Condition, Event, Lock

from steelyard.providers.messages import ReplyFormat

_POLL_SECONDS = 0.2
_REGISTRY_LOCK = Lock()


class Endpoint:
    def __init__(self) -> None:
        self.formats: dict[str, ReplyFormat] = {}  # by model, the richest that it has accepted
        self._changed = Condition()
        self._running = 0
        self._waiting: list[object] = []
        self._paused_until = 0.0

    @contextmanager
    def slot(self, limit: int, stopped: Event) -> Iterator[None]:
        """Waits in line for room, or until `stopped` is set."""
        ticket = object()
        with self._changed:
            self._waiting.append(ticket)
            try:
                while not stopped.is_set():
                    pause = self._paused_until - time.monotonic()
                    if pause <= 0 and self._running < limit and self._waiting[0] is ticket:
                        break
                    self._changed.wait(min(pause, _POLL_SECONDS) if pause > 0 else _POLL_SECONDS)
            finally:
                self._waiting.remove(ticket)
                self._changed.notify_all()
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def pause(self, seconds: float) -> None:
        """Holds back every caller, since a rate limit that one has met is there for all."""
        with self._changed:
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)


def endpoint_at(address: str) -> Endpoint:
    with _REGISTRY_LOCK:
        return _endpoint_at(address.rstrip("/"))


@cache
def _endpoint_at(_address: str) -> Endpoint:
    return Endpoint()
