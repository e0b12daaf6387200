"""Runs every rule that needs no model over a snapshot."""

from steelyard.domain.panel import SPECIALISTS, Contribution
from steelyard.domain.settings import Settings
from steelyard.domain.sources import Snapshot
from steelyard.reviewers.rules.cache import RuleCache, key_of
from steelyard.reviewers.rules.treatment import kinds_in


def run_rules(snapshot: Snapshot, settings: Settings) -> Contribution:
    """Safe to call from any thread. An unchanged tree is answered without loading a rule."""
    cache = RuleCache(settings)
    cache.sweep()
    kinds = kinds_in(snapshot)
    specialists = tuple(filter(settings.review.wants, SPECIALISTS))
    key = key_of(
        [(file.path, file.language, file.digest, kinds[file.path]) for file in snapshot.files],
        None if snapshot.tree_paths is None else sorted(snapshot.tree_paths),
        sorted(snapshot.support.items()),
        snapshot.origin,
        specialists,
        settings.rules.disable,
    )
    if known := cache.get(key):
        return Contribution.model_validate_json(known)
    from steelyard.reviewers.rules.engine import apply_rules

    contribution = apply_rules(snapshot, kinds, specialists, settings.rules, cache)
    if all(report.status != "failed" for report in contribution.reviewers):
        cache.put(key, contribution.model_dump_json())
    return contribution
