"""One event loop under all of a run's calls, so that any of them can be timed out or cancelled."""

import asyncio
import pkgutil
from collections.abc import Coroutine
from concurrent.futures import CancelledError, Future
from threading import Lock, Thread
from typing import TypeVar

from steelyard.providers.errors import ModelUnusableError, TimedOutError
from steelyard.providers.messages import Backend, Completion, Request
from steelyard.providers.targets import Target

T = TypeVar("T")

CANCELLED = "The run was cancelled."


class Switchboard:
    def __init__(self) -> None:
        self._lock = Lock()
        self._closed = False
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: Thread | None = None
        self._backends: dict[tuple[str, str | None], Backend] = {}

    def warm_up(self, target: Target) -> None:
        """Loads the backend, and with it the SDK, while the caller does other work."""
        self._start(self._load(target))

    def wait_until_warm(self, target: Target) -> None:
        _result(self._start(self._load(target)))

    def exchange(self, target: Target, request: Request) -> Completion:
        return _result(self._start(self._exchange(target, request)))

    def close(self) -> None:
        """Hangs up on the calls in flight, which also stops a local server working on them."""
        with self._lock:
            was_closed, self._closed = self._closed, True
        if was_closed or self._loop is None or self._thread is None:
            return
        asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _start(self, work: Coroutine[None, None, T]) -> Future[T]:
        with self._lock:
            if self._closed:
                work.close()
                raise ModelUnusableError(CANCELLED)
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._thread = Thread(target=self._loop.run_forever, name="models", daemon=True)
                self._thread.start()
            return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _load(self, target: Target) -> Backend:
        key = (target.identity, target.key)
        if key not in self._backends:
            self._backends[key] = pkgutil.resolve_name(target.provider.backend)(target)
        return self._backends[key]

    async def _exchange(self, target: Target, request: Request) -> Completion:
        backend = await self._load(target)
        try:
            # On the whole call: a busy server may keep a connection alive with blanks for ever.
            return await asyncio.wait_for(backend.complete(request), target.timeout)
        except TimeoutError:
            raise TimedOutError(
                f"no reply within {target.timeout:g} s; timeout_seconds allows longer"
            ) from None

    async def _hang_up(self) -> None:
        calls = asyncio.all_tasks() - {asyncio.current_task()}
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        for backend in self._backends.values():
            await backend.close()


def _result(future: Future[T]) -> T:
    try:
        return future.result()
    except CancelledError:
        raise ModelUnusableError(CANCELLED) from None
