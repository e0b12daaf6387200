"""Scans: what was asked for, each unit's result, and the run that waits for workers."""

from steelyard.domain.scans import Scan, UnitResult
from steelyard.store.connection import Store

_RUN_SECONDS = 15


def save_scan(store: Store, scan_id: str, scan: Scan) -> None:
    kept = store.settings.retention_seconds
    store.redis.set(store.key("scan", scan_id), scan.model_dump_json(), ex=kept)


def load_scan(store: Store, scan_id: str) -> Scan | None:
    stored = store.redis.get(store.key("scan", scan_id))
    return Scan.model_validate_json(stored) if stored else None


def delete_scan(store: Store, scan_id: str) -> None:
    store.redis.delete(store.key("scan", scan_id), store.key("scan", scan_id, "results"))


def save_result(store: Store, scan_id: str, digest: str, result: UnitResult) -> None:
    key = store.key("scan", scan_id, "results")
    with store.redis.pipeline() as transaction:
        transaction.hset(key, digest, result.model_dump_json())
        transaction.expire(key, store.settings.retention_seconds)
        transaction.execute()


def load_result(store: Store, scan_id: str, digest: str) -> UnitResult | None:
    stored = store.redis.hget(store.key("scan", scan_id, "results"), digest)
    return UnitResult.model_validate_json(stored) if stored else None


def open_run(store: Store, run: str) -> None:
    """Workers take up a run's units only while it is renewed, so a killed scan spends no more."""
    store.redis.set(store.key("scan-run", run), 1, ex=_RUN_SECONDS)


def renew_run(store: Store, run: str) -> bool:
    return bool(store.redis.expire(store.key("scan-run", run), _RUN_SECONDS))


def is_run_open(store: Store, run: str) -> bool:
    return bool(store.redis.exists(store.key("scan-run", run)))


def close_run(store: Store, run: str) -> None:
    store.redis.delete(store.key("scan-run", run), store.key("scan-run", run, "done"))


def announce_done(store: Store, run: str, digest: str) -> None:
    key = store.key("scan-run", run, "done")
    with store.redis.pipeline() as transaction:
        transaction.rpush(key, digest)
        transaction.expire(key, store.settings.retention_seconds)
        transaction.execute()


def next_done(store: Store, run: str) -> str | None:
    """The digest of a unit that a worker has finished; None after a second with none."""
    popped = store.redis.blpop([store.key("scan-run", run, "done")], timeout=1)
    return str(popped[1]) if popped else None
