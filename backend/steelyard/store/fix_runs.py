"""Stored fix runs. The exact bytes of their changes are kept apart from the masked record."""

import time
import zlib
from collections.abc import Mapping
from typing import cast

from redis.client import Pipeline

from steelyard.domain.errors import NotFoundError
from steelyard.domain.fix_runs import FixRun
from steelyard.store.connection import Store
from steelyard.store.events import events_key

_SIDES = ("before", "after")


def _history_keys(store: Store, run: FixRun) -> list[str]:
    of_review = [("fixes-of", run.request.review_id)] if run.request.review_id else []
    return [store.key(*parts) for parts in [("fixes",), ("fixes", run.repo), *of_review]]


def save_run(store: Store, run: FixRun) -> None:
    with store.redis.pipeline() as transaction:
        write_run(store, run, transaction)
        transaction.execute()


def write_run(store: Store, run: FixRun, transaction: Pipeline) -> None:
    kept = store.settings.retention_seconds
    transaction.set(store.key("fix", run.id), run.model_dump_json(), ex=kept)
    transaction.expire(store.key("fix-changes", run.id), kept)
    for history in _history_keys(store, run):
        transaction.zadd(history, {run.id: run.created_at.timestamp()})
        transaction.zremrangebyscore(history, 0, time.time() - kept)
        transaction.expire(history, kept)


def load_run(store: Store, run_id: str) -> FixRun:
    stored = store.redis.get(store.key("fix", run_id))
    if stored is None:
        raise NotFoundError(f"There is no fix run {run_id}. It may have expired.")
    return FixRun.model_validate_json(stored)


def list_runs(
    store: Store, repo: str | None = None, review_id: str | None = None, limit: int = 50
) -> list[FixRun]:
    """Newest first."""
    history = ("fixes-of", review_id) if review_id else ("fixes", repo) if repo else ("fixes",)
    ids = store.redis.zrevrange(store.key(*history), 0, limit - 1)
    stored = store.redis.mget([store.key("fix", str(key)) for key in ids]) if ids else []
    return [FixRun.model_validate_json(run) for run in stored if run]


def delete_runs_of(store: Store, review_id: str) -> None:
    """Forgets the runs of a review, and the code that they hold."""
    for run in list_runs(store, review_id=review_id, limit=0):
        with store.redis.pipeline() as transaction:
            transaction.delete(store.key("fix", run.id), store.key("fix-changes", run.id))
            transaction.delete(events_key(store, f"fix:{run.id}"))
            for history in _history_keys(store, run):
                transaction.zrem(history, run.id)
            transaction.execute()


def save_changes(store: Store, run_id: str, changes: Mapping[str, tuple[bytes, bytes]]) -> None:
    key = store.key("fix-changes", run_id)
    with store.binary.pipeline() as transaction:
        transaction.delete(key)
        for path, contents in changes.items():
            for side, content in zip(_SIDES, contents, strict=True):
                transaction.hset(key, f"{side}:{path}", zlib.compress(content, level=1))
        transaction.expire(key, store.settings.retention_seconds)
        transaction.execute()


def load_changes(store: Store, run: FixRun) -> dict[str, tuple[bytes, bytes]]:
    stored = cast("dict[bytes, bytes]", store.binary.hgetall(store.key("fix-changes", run.id)))
    if run.files and not stored:
        raise NotFoundError(f"The patch of fix run {run.id} is no longer stored.")

    def content(side: str, path: str) -> bytes:
        return zlib.decompress(stored[f"{side}:{path}".encode()])

    return {f.path: (content("before", f.path), content("after", f.path)) for f in run.files}


def request_cancel(store: Store, run_id: str) -> None:
    store.redis.set(store.key("fix-cancel", run_id), 1, ex=store.settings.retention_seconds)


def is_cancelled(store: Store, run_id: str) -> bool:
    return bool(store.redis.exists(store.key("fix-cancel", run_id)))
