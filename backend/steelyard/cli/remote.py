"""A team's server, as the commands use it with `--server`."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter

from steelyard.domain import errors
from steelyard.domain.dashboard import TrustSummary
from steelyard.domain.events import ReviewEvent, ReviewListener
from steelyard.domain.findings import Finding
from steelyard.domain.reviews import Review, ReviewHeader
from steelyard.domain.settings import Settings
from steelyard.domain.sources import Snapshot, SourceFile
from steelyard.domain.verdicts import Receipt, Verdict

TOKEN_VARIABLE = "STEELYARD_TOKEN"

_ERRORS = {404: errors.NotFoundError, 409: errors.ConflictError, 413: errors.TooLargeError}
_WRONG_USAGE = frozenset({401, 403, 422})
_WORKERLESS_SECONDS = 30


class RemoteServer:
    """The server's own models and keys are used, and verdicts carry the token's name."""

    def __init__(self, url: str, settings: Settings) -> None:
        token = settings.environment.get(TOKEN_VARIABLE, "").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise errors.UsageError(f"--server needs a token in {TOKEN_VARIABLE}.")
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise errors.UsageError(f"--server is not an address: {error}.") from error
        if address.scheme not in ("http", "https") or address.query or address.userinfo:
            raise errors.UsageError("--server takes an address such as https://steelyard.example.")
        self._url = url.rstrip("/")
        headers = {"Authorization": f"Bearer {token}"}
        self._http = httpx.Client(base_url=f"{self._url}/api/v1", headers=headers, timeout=120)

    def review(
        self,
        snapshot: Snapshot,
        settings: Settings,
        *,
        repository_config: str | None = None,
        model: str | None = None,
        listener: ReviewListener | None = None,
    ) -> Review:
        """Of `settings`, only a preset or angles that were set are sent."""
        code = snapshot.model_dump(mode="json", exclude={"root"})
        source = {"kind": "snapshot", "snapshot": code, "repository_config": repository_config}
        return self._review(source, settings, model, listener)

    def review_pull_request(
        self,
        reference: str,
        settings: Settings,
        *,
        model: str | None = None,
        listener: ReviewListener | None = None,
    ) -> Review:
        return self._review({"kind": "pull-request", "url": reference}, settings, model, listener)

    def read_review(self, review_id: str) -> Review:
        return Review.model_validate(self._call("GET", f"/reviews/{_segment(review_id)}"))

    def list_reviews(self, repo: str | None = None, limit: int = 50) -> list[ReviewHeader]:
        listed = self._call("GET", "/reviews", params=_given(repo=repo, limit=limit))
        return [ReviewHeader.model_validate(header) for header in listed]

    def load_source(self, review_id: str, path: str) -> SourceFile:
        place = f"/reviews/{_segment(review_id)}/source"
        return SourceFile.model_validate(self._call("GET", place, params={"path": path}))

    def locate_findings(
        self, finding_ids: Sequence[str], repo: str | None = None
    ) -> list[tuple[ReviewHeader, Finding]]:
        located = self._call("GET", "/findings", params=_given(id=list(finding_ids), repo=repo))
        return [
            (ReviewHeader.model_validate(each["review"]), Finding.model_validate(each["finding"]))
            for each in located
        ]

    def give_verdict(
        self, review_id: str, finding_id: str, verdict: Verdict, *, group: bool = False
    ) -> Receipt:
        body = {"review_id": review_id, "finding_id": finding_id, "group": group}
        body |= verdict.model_dump(exclude={"person"})
        return Receipt.model_validate(self._call("POST", "/feedback", json=body))

    def undo_verdict(self, review_id: str, finding_id: str, *, group: bool = False) -> Receipt:
        body = {"review_id": review_id, "finding_id": finding_id, "group": group}
        return Receipt.model_validate(self._call("POST", "/feedback/undo", json=body))

    def summary(self, repo: str | None = None) -> TrustSummary:
        return TrustSummary.model_validate(self._call("GET", "/trust", params=_given(repo=repo)))

    def _review(
        self,
        source: dict[str, Any],
        settings: Settings,
        model: str | None,
        listener: ReviewListener | None,
    ) -> Review:
        body = settings.review.model_dump(include={"preset", "angles"}, exclude_unset=True)
        opened = self._call("POST", "/reviews", json=body | {"source": source, "model": model})
        for event in self._events(opened["id"]):
            if listener:
                listener(event)
        review = self.read_review(opened["id"])
        if review.status == "running":
            raise errors.SteelyardError(
                f"The server stopped reporting on review {review.id}, which is still running. "
                f"Read it later: steelyard show {review.id} --server {self._url}"
            )
        return review

    def _events(self, review_id: str) -> Iterator[ReviewEvent]:
        records: TypeAdapter[ReviewEvent] = TypeAdapter(ReviewEvent)
        heard = time.monotonic()
        with self._reaching(), self._http.stream("GET", f"/reviews/{review_id}/events") as stream:
            for line in stream.iter_lines():
                if line.startswith("data:"):
                    heard = time.monotonic()
                    yield records.validate_json(line.removeprefix("data:"))
                elif time.monotonic() - heard > _WORKERLESS_SECONDS:
                    heard = time.monotonic()
                    if not self._call("GET", "/health")["workers"]:
                        raise errors.SteelyardError(f"No worker is running for {self._url}.")

    def _call(self, method: str, path: str, **options: Any) -> Any:
        with self._reaching():
            response = self._http.request(method, path, **options)
        try:
            answer = response.json()
            detail = None if response.is_success else answer["detail"]
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
            raise errors.SteelyardError(
                f"{self._url} answered with {response.status_code}, and not as Steelyard does."
            ) from error
        if detail is None:
            return answer
        usual = errors.UsageError if response.status_code in _WRONG_USAGE else errors.SteelyardError
        raise _ERRORS.get(response.status_code, usual)(f"{self._url}: {detail}")

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise errors.SteelyardError(f"{self._url} cannot be reached: {error}") from error


def _given(**parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


def _segment(text: str) -> str:
    return quote(text, safe="")
