"""Live events: one short stream for each topic, so that a watcher can catch up."""

from steelyard.domain.record import Record
from steelyard.store.connection import Store

_KEPT_EVENTS = 2_000
_KEPT_SECONDS = 86_400


def events_key(store: Store, topic: str) -> str:
    return store.key("events", topic)


def publish(store: Store, topic: str, event: Record) -> None:
    key = events_key(store, topic)
    with store.redis.pipeline() as transaction:
        transaction.xadd(key, {"data": event.model_dump_json()}, maxlen=_KEPT_EVENTS)
        transaction.expire(key, _KEPT_SECONDS)
        transaction.execute()
