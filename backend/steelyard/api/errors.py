"""Every failure is answered with a status and one sentence."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import Field
from redis import RedisError

from steelyard.domain import errors
from steelyard.domain.record import Record

_STATUSES = (
    (errors.ForbiddenError, 403),
    (errors.NotFoundError, 404),
    (errors.ConflictError, 409),
    (errors.TooLargeError, 413),
    (errors.UsageError, 422),
    (errors.StoreUnavailableError, 503),
)
_FAILED_DEPENDENCY = 424
_MOST_FIELDS_NAMED = 5


class Refusal(Record):
    detail: str
    field: str | None = Field(default=None, description="One that this body has to fill in.")


RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "Refused, for the reason given."},
    503: {"model": Refusal, "description": "The store is down. It is safe to try again."},
}


def refusal(status: int, detail: str, **more: str) -> JSONResponse:
    headers = {"Retry-After": "1"} if status == 503 else None
    # A message may quote a name that is not valid Unicode.
    body = {"detail": detail.encode(errors="replace").decode(), **more}
    return JSONResponse(body, status, headers)


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(errors.SteelyardError)
    async def explain(_: Request, error: errors.SteelyardError) -> JSONResponse:
        statuses = (status for kind, status in _STATUSES if isinstance(error, kind))
        return refusal(next(statuses, _FAILED_DEPENDENCY), str(error))

    @app.exception_handler(errors.NoLanguageError)
    async def ask_for_language(_: Request, error: errors.NoLanguageError) -> JSONResponse:
        return refusal(422, str(error), field="language")

    @app.exception_handler(RedisError)
    async def explain_store(_: Request, error: RedisError) -> JSONResponse:
        return refusal(503, f"The store cannot be used just now ({_cause(error)}). Try again.")

    @app.exception_handler(400)
    async def explain_body(*_: object) -> JSONResponse:
        return refusal(400, "The body cannot be read as JSON in UTF-8.")

    @app.exception_handler(RequestValidationError)
    async def explain_input(_: Request, error: RequestValidationError) -> JSONResponse:
        return refusal(422, " ".join(map(_sentence, error.errors()[:_MOST_FIELDS_NAMED])))


def _cause(error: RedisError) -> str:
    """Not its message, which may name the server or quote what was to be stored."""
    return "it cannot write to its disk" if "MISCONF" in str(error) else type(error).__name__


def _sentence(problem: dict[str, Any]) -> str:
    if problem["type"] == "json_invalid":
        cause = problem["ctx"]["error"].removesuffix(" at")
        return f"The body is not valid JSON: {cause} at character {problem['loc'][1]}."
    if isinstance(problem.get("input"), bytes):
        return "The body is not valid JSON."
    place = ".".join(map(str, problem["loc"][1:] or problem["loc"]))
    return f"{place}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."
