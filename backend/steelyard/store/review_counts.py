"""Running totals of what reviews found and cost. They outlive the reviews."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from steelyard.store.connection import Store


def _counts_key(store: Store, repo: str | None) -> str:
    return store.key("counts") if repo is None else store.key("repo", "counts", repo)


def add_counts(
    store: Store, repo: str, counts: Mapping[str, int], reviewers: Iterable[str] = ()
) -> None:
    with store.redis.pipeline() as transaction:
        transaction.sadd(store.key("repos"), repo)
        for reviewer in reviewers:
            transaction.sadd(store.key("reviewers"), reviewer)
        for name, count in counts.items():
            for scope in (None, repo):
                transaction.hincrby(_counts_key(store, scope), name, count)
        transaction.execute()


def add_posted(store: Store, repo: str, finding_ids: Sequence[str]) -> None:
    if finding_ids and (new := store.redis.sadd(store.key("repo", "posted", repo), *finding_ids)):
        add_counts(store, repo, {"posted": new})


def read_counts(store: Store, repo: str | None) -> Counter[str]:
    stored = store.redis.hgetall(_counts_key(store, repo))
    return Counter({str(name): int(count) for name, count in stored.items()})


def reviewed_repos(store: Store) -> set[str]:
    return {str(name) for name in store.redis.smembers(store.key("repos"))}


def seen_reviewers(store: Store) -> set[str]:
    return {str(name) for name in store.redis.smembers(store.key("reviewers"))}
