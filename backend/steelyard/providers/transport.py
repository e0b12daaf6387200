"""JSON over HTTP through the openai SDK, with each failure named for what can be done about it."""

import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import urlsplit

import openai
from pydantic import BaseModel, ValidationError

from steelyard.providers import errors
from steelyard.providers.messages import Json
from steelyard.providers.targets import Target

BodyT = TypeVar("BodyT", bound=BaseModel)

_CONNECT_SECONDS = 10
_BAD_KEY = re.compile(
    r"api[ _-]?key.{0,20}(invalid|not valid|expired)|valid api[ _-]?key", re.IGNORECASE
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context[ _-](length|size|window|limit)|(prompt|input|request).{0,30}too (long|large)"
    r"|too many tokens|maximum (number of tokens|model length|context)|reduce the length",
    re.IGNORECASE,
)
_NO_SUCH_MODEL = re.compile(
    r"invalid model|model not exist|\S+ is not a valid model", re.IGNORECASE
)
_FORMAT = re.compile(r"response_format|json_schema|grammar", re.IGNORECASE)


class NotServedError(errors.ModelUnusableError):
    """The server has no such path, or no such model."""


class Transport:
    def __init__(self, target: Target, headers: Mapping[str, str]) -> None:
        self._target = target
        self._client = openai.AsyncOpenAI(
            api_key="unused",
            base_url=target.base_url,
            # Retries wait together at the endpoint's limiter, and the time limit is on the whole.
            max_retries=0,
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False, trust_env=not target.is_on_this_machine
            ),
        )
        # The SDK adds OpenAI's own headers from the environment. Other servers must not see them.
        own = () if target.provider_name == "openai" else self._client.default_headers
        self._headers: dict[str, Any] = {
            **dict.fromkeys([*own, "Authorization"], openai.Omit()),
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": "steelyard",
            **headers,
        }

    async def post(self, path: str, body: Json, shape: type[BodyT]) -> BodyT:
        url = urlsplit(self._target.base_url)._replace(path=path).geturl()
        try:
            text = await self._client.post(
                url,
                body=_merged(body, self._target.spec.extra_body),
                cast_to=bytes,
                options={"headers": self._headers},
            )
        except openai.APIStatusError as error:
            response = error.response
            raise self._failure(response.status_code, response.text, response.headers) from None
        except openai.APIConnectionError as error:
            cause = str(error.__cause__ or "") or error.message
            raise errors.UnreachableError(
                f"no answer from {self._target.address} ({cause}). Is it running, at that address?"
            ) from None
        return self._read(text.decode(errors="replace"), shape)

    async def close(self) -> None:
        await self._client.close()

    def _read(self, text: str, shape: type[BodyT]) -> BodyT:
        try:
            data = json.loads(text, strict=False)
            # Gateways that have already sent 200 report a failure in the body.
            if isinstance(data, dict) and (error := data.get("error")):
                code = error.get("code") if isinstance(error, dict) else None
                raise self._failure(code if isinstance(code, int) else 502, text, {})
            return shape.model_validate(data)
        except (json.JSONDecodeError, ValidationError, RecursionError):
            raise errors.TemporaryError(
                f"{self._target.address} did not answer as a model server does: {_gist(text)}"
            ) from None

    def _failure(self, status: int, text: str, headers: Mapping[str, str]) -> errors.ModelError:
        target = self._target
        said = f"HTTP {status}: {_gist(text)}"
        if status in {401, 403} or (status == 400 and _BAD_KEY.search(text)):
            names = " or ".join(target.key_names) or "api_key_env"
            refusal = "refused the key" if target.key else "wants a key"
            return errors.ModelUnusableError(f"{target.address} {refusal}; check {names} ({said})")
        if status == 402 or _NO_CREDIT.search(text):
            return errors.ModelUnusableError(f"the account has no credit left ({said})")
        if status == 429:
            return errors.RateLimitedError(f"rate limited ({said})", _retry_after(headers))
        if status in {404, 405} or 300 <= status < 400 or _NO_SUCH_MODEL.match(_gist(text)):
            return NotServedError(
                f"{target.address} does not serve it; check the name and the base URL ({said})"
            )
        if status == 413 or _TOO_LONG.search(text):
            return errors.TooLongError(f"the prompt is too long; set context_tokens ({said})")
        if status in {400, 422} or _FORMAT.search(text):
            return errors.RequestRejectedError(f"the request was rejected ({said})")
        return errors.TemporaryError(f"the server failed ({said})", _retry_after(headers))


def bearer(target: Target) -> dict[str, str]:
    return {"Authorization": f"Bearer {target.key}"} if target.key else {}


def _merged(body: Json, extra: Json) -> Json:
    """One option for Ollama, say, must not take the place of all the others."""
    shared = (key for key in extra if isinstance(body.get(key), dict))
    return body | extra | {k: body[k] | extra[k] for k in shared if isinstance(extra[k], dict)}


def _gist(text: str) -> str:
    message = re.search(r'"(?:message|error|detail)"\s*:\s*"((?:[^"\\]|\\.)+)"', text)
    return " ".join((message[1].replace('\\"', '"') if message else text).split()) or "no text"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    return float(value) if re.fullmatch(r"\d+(\.\d+)?", value) else None
