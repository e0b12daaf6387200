"""Runs a function of `reviewing` in another process, which is then kept for the next call."""

import os
import pkgutil
import signal
import threading
import time
from collections import defaultdict
from functools import cache
from typing import Any

from anyio import BrokenWorkerProcess, CapacityLimiter, to_process

from steelyard.domain.errors import SteelyardError
from steelyard.telemetry.logs import keep_stack, request_id

# For each function, so that queueing a review never waits behind slow models.
_AT_ONCE: defaultdict[str, CapacityLimiter] = defaultdict(lambda: CapacityLimiter(8))


async def call_elsewhere(name: str, *arguments: object) -> Any:
    try:
        return await to_process.run_sync(
            _call,
            os.getpid(),
            name,
            request_id.get(),
            arguments,
            cancellable=True,
            limiter=_AT_ONCE[name],
        )
    except BrokenWorkerProcess as error:
        raise SteelyardError(
            "The process that was reading the code ended, perhaps for lack of memory."
        ) from error


def _call(server: int, name: str, request: str | None, arguments: tuple[object, ...]) -> Any:
    _follow(server)
    request_id.set(request)
    try:
        # By name, so that the server itself never imports the reviewers.
        return pkgutil.resolve_name(f"steelyard.api.reviewing:{name}")(*arguments)
    except Exception as error:
        keep_stack(error)
        raise


@cache
def _follow(server: int) -> None:
    """A helper ends with its server: not before, and not after more calls to a paid model."""

    def watch() -> None:
        while os.getppid() == server:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the whole group
    threading.Thread(target=watch, daemon=True).start()
