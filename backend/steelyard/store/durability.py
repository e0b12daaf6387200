"""Tells whether a server is set up to lose what it has acknowledged."""

from redis import ResponseError

from steelyard.store.connection import Store


def durability_risks(store: Store) -> list[str]:
    """A sentence for each, with its remedy."""
    facts = store.redis.info("persistence") | store.redis.info("memory")
    risks = []
    if not facts.get("aof_enabled"):
        risks.append(
            "Redis keeps no append-only file, so a crash loses verdicts unless the service has "
            "a log of its own. Set `appendonly yes` and `appendfsync always`."
        )
    elif (fsync := _setting(store, "appendfsync")) not in ("always", None):
        risks.append(
            f"Redis has `appendfsync {fsync}`, so a power cut loses the latest verdicts. "
            "Set `appendfsync always`."
        )
    if (policy := facts.get("maxmemory_policy", "noeviction")) != "noeviction":
        risks.append(
            f"Redis evicts keys when its memory is full ({policy}). "
            "Set `maxmemory-policy noeviction`."
        )
    return risks


def _setting(store: Store, name: str) -> str | None:
    try:
        value: str | None = store.redis.config_get(name).get(name)
    except ResponseError:  # managed services turn CONFIG off
        return None
    return value
