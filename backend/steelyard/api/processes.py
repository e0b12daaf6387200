"""Runs a function of `reviewing` in another process, which is then kept for the next call."""

import pkgutil
import signal
from typing import Any

from anyio import BrokenWorkerProcess, CapacityLimiter, to_process

from steelyard.domain.errors import SteelyardError
from steelyard.telemetry.logs import request_id

_AT_ONCE = CapacityLimiter(8)


async def call_elsewhere(name: str, *arguments: object) -> Any:
    try:
        return await to_process.run_sync(
            _call, name, request_id.get(), arguments, cancellable=True, limiter=_AT_ONCE
        )
    except BrokenWorkerProcess as error:
        raise SteelyardError(
            "The process that was reading the code ended, perhaps for lack of memory."
        ) from error


def _call(name: str, request: str | None, arguments: tuple[object, ...]) -> Any:
    # Ctrl+C reaches the whole group. The server ends its helpers once their requests are answered.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    request_id.set(request)
    # By name, so that the server itself never imports the reviewers.
    return pkgutil.resolve_name(f"steelyard.api.reviewing:{name}")(*arguments)
