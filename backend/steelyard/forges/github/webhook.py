"""Reads what GitHub delivers to a webhook."""

import hashlib
import hmac
import json
from typing import NamedTuple

from steelyard.domain.errors import ForbiddenError, UsageError
from steelyard.domain.pulls import PullReference
from steelyard.forges.github.references import parse_reference

_NEW_CODE = ("opened", "reopened", "synchronize", "ready_for_review")


class Delivery(NamedTuple):
    reference: PullReference
    head: str | None  # the commit to review; None if there are only verdicts to collect


def check_signature(secret: str, body: bytes, signature: str) -> None:
    if not secret:
        raise ForbiddenError("The webhook is off. Set STEELYARD_WEBHOOK_SECRET to turn it on.")
    expected = f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}"
    if not hmac.compare_digest(expected.encode(), signature.encode()):
        raise ForbiddenError("X-Hub-Signature-256 is not this body's signature.")


def read_delivery(event: str, body: bytes) -> Delivery | None:
    """None for an event that calls for no work."""
    if event not in ("pull_request", "pull_request_review_comment"):
        return None
    try:
        payload = json.loads(body)
        pull, action = payload["pull_request"], payload["action"]
        reference = parse_reference(f"{payload['repository']['full_name']}#{pull['number']}")
        if event == "pull_request" and action in _NEW_CODE:
            return None if pull.get("draft") else Delivery(reference, str(pull["head"]["sha"]))
        is_reply = event != "pull_request" and "in_reply_to_id" in payload["comment"]
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(
            "That is not a pull request event. The webhook's content type must be application/json."
        ) from error
    return Delivery(reference, None) if is_reply or action == "closed" else None
