"""GitHub's REST conventions: the token, pages, rate limits and errors."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import httpx

from steelyard.domain.errors import UsageError
from steelyard.domain.settings import Settings
from steelyard.forges.forge import AbsentError, DeniedError, ForgeError, RefusedError

_TRIES = 4
# What GitHub asks for when a secondary limit names no time.
_DEFAULT_WAIT_SECONDS = 60
_ERRORS = {403: DeniedError, 404: AbsentError, 422: RefusedError}


class Api:
    def __init__(self, settings: Settings) -> None:
        self.url = _configured_url(settings)
        self.has_token = bool(token := settings.environment.get("GITHUB_TOKEN", "").strip())
        if not (token.isascii() and token.isprintable()):
            raise UsageError("GITHUB_TOKEN holds characters that no token has.")
        headers = {
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            "User-Agent": "steelyard",
        }
        self.share_left = 1.0  # of the rate limit, which Enterprise may not have
        self._longest_wait = settings.github.longest_wait_seconds
        self._client = httpx.Client(
            base_url=self.url,
            headers=headers | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=60,
            follow_redirects=True,
            event_hooks={"request": [self._stay_on_host], "response": [self._note_limit]},
        )

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, **query: str | int) -> Any:
        return _json(self.send("GET", path, params=query))

    def pages(self, path: str, **query: str | int) -> Iterator[Any]:
        response = self.send("GET", path, params={"per_page": 100, **query})
        yield from _json(response)
        while following := response.links.get("next"):
            response = self.send("GET", following["url"])
            yield from _json(response)

    def download(self, path: str, into: IO[bytes]) -> None:
        """The answer points to another host, with a short-lived key of its own in the address."""
        location = self.send("GET", path, follow_redirects=False).headers["location"]
        try:
            with httpx.stream("GET", location, timeout=60) as response:
                into.writelines(response.raise_for_status().iter_bytes())
        except httpx.HTTPError as error:
            raise ForgeError(f"The download failed ({type(error).__name__}).") from None

    def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """A write is repeated only after a rate limit, when it is known not to have happened."""
        attempt = 0
        while True:
            attempt += 1
            wait = 0.25 * 2**attempt if method == "GET" else None
            try:
                response = self._client.request(method, path, **options)
            except httpx.HTTPError as error:
                failure = ForgeError(f"{self.url.host} cannot be reached: {error}")
            else:
                if not response.is_error:
                    return response
                if (limited := _rate_limit_wait(response)) is not None:
                    failure, wait = self._rate_limit_error(limited), limited
                else:
                    failure = _error_of(response)
                    wait = wait if response.is_server_error else None
            if wait is None or wait > self._longest_wait or attempt == _TRIES:
                raise failure
            time.sleep(wait)

    def _rate_limit_error(self, seconds: float) -> ForgeError:
        remedy = "" if self.has_token else " With GITHUB_TOKEN set, the limit is far higher."
        return ForgeError(f"GitHub's rate limit is used up for {seconds:.0f} s more.{remedy}")

    def _note_limit(self, response: httpx.Response) -> None:
        with suppress(KeyError, ValueError, ZeroDivisionError):
            left, limit = (
                int(response.headers[f"x-ratelimit-{n}"]) for n in ("remaining", "limit")
            )
            self.share_left = left / limit

    def _stay_on_host(self, request: httpx.Request) -> None:
        if (request.url.scheme, request.url.netloc) != (self.url.scheme, self.url.netloc):
            raise ForgeError(f"GitHub pointed to another host, {request.url.host}: not followed.")


def _configured_url(settings: Settings) -> httpx.URL:
    try:
        url = httpx.URL(settings.environment.get("GITHUB_API_URL") or "https://api.github.com")
    except httpx.InvalidURL as error:
        raise UsageError(f"GITHUB_API_URL is not an address: {error}") from error
    if url.scheme not in ("http", "https") or not url.host:
        raise UsageError("GITHUB_API_URL must look like https://HOST/api/v3.")
    return url


def _rate_limit_wait(response: httpx.Response) -> float | None:
    if response.status_code not in (403, 429):
        return None
    if (after := response.headers.get("retry-after", "")).isdecimal():
        return float(after)
    if response.headers.get("x-ratelimit-remaining") == "0":
        return max(float(response.headers.get("x-ratelimit-reset", 0)) - time.time(), 0) + 1
    limited = response.status_code == 429 or "rate limit" in response.text.lower()
    return _DEFAULT_WAIT_SECONDS if limited else None


def _error_of(response: httpx.Response) -> ForgeError:
    if response.status_code == 401:
        return ForgeError("GitHub refused the token. Check GITHUB_TOKEN.")
    try:
        said = str(response.json()["message"])
    except (ValueError, KeyError, TypeError):
        said = response.reason_phrase
    kind = _ERRORS.get(response.status_code, ForgeError)
    return kind(f"GitHub answered {response.status_code}: {said[:300]}")


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError as error:
        raise ForgeError("The answer is not JSON. Is GITHUB_API_URL the API's address?") from error
