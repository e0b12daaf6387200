"""How well a replay's scores, folds and merges match its labels. None is a figure with no data."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations
from statistics import fmean

from steelyard.domain.record import Record
from steelyard.evaluation.replay import Scored

_WARM_UP = 5  # the first fifth is learned from, and not measured
_LOST_ACCEPTS = 0.1
_BINS = 10
_CURVE_POINTS = 10


class PolicyFigures(Record):
    auc: float | None
    rejects_under_threshold: float | None  # the threshold that keeps 90% of accepted findings
    auc_within_repo: float | None
    rejects_under_threshold_within_repo: float | None
    accepts_kept: float | None  # by the live `folded` flag
    rejects_folded: float | None
    calibration_error: float | None
    curve: list[float | None]  # the AUC of each tenth of the file, warm-up included


class MergeFigures(Record):
    """Over pairs of findings that match true issues: those that share one are one problem."""

    precision: float | None
    recall: float | None
    # A finding that matches several true issues shares one with neighbours that are other problems.
    unambiguous_recall: float | None


class ReplayFigures(Record):
    findings: int
    measured: int
    policies: dict[str, PolicyFigures]
    merging: MergeFigures


def measure(runs: dict[str, list[Scored]]) -> ReplayFigures:
    merged = next(iter(runs.values()))
    return ReplayFigures(
        findings=len(merged),
        measured=len(merged) - len(merged) // _WARM_UP,
        policies={name: _policy_figures(scored) for name, scored in runs.items()},
        merging=_merge_figures(merged),
    )


def _policy_figures(everything: Sequence[Scored]) -> PolicyFigures:
    count = len(everything)
    scored = everything[count // _WARM_UP :]
    repos = _split(scored, lambda each: each.row.repo)
    bins = _split(scored, lambda each: min(int(each.score * _BINS), _BINS - 1))
    misses = [abs(sum(each.row.label - each.score for each in part)) for part in bins]
    return PolicyFigures(
        auc=_auc(scored),
        rejects_under_threshold=_rejects_under_threshold(scored),
        auc_within_repo=_mean(map(_auc, repos)),
        rejects_under_threshold_within_repo=_mean(map(_rejects_under_threshold, repos)),
        accepts_kept=_mean(not each.folded for each in scored if each.row.label),
        rejects_folded=_mean(each.folded for each in scored if not each.row.label),
        calibration_error=sum(misses) / len(scored),
        curve=[
            _auc(everything[count * part // _CURVE_POINTS : count * (part + 1) // _CURVE_POINTS])
            for part in range(_CURVE_POINTS)
        ],
    )


def _auc(scored: Sequence[Scored]) -> float | None:
    accepted, rejected = _scores(scored, 1), _scores(scored, 0)
    if not accepted or not rejected:
        return None
    beaten = (bisect_left(rejected, score) + bisect_right(rejected, score) for score in accepted)
    return fmean(beaten) / 2 / len(rejected)


def _rejects_under_threshold(scored: Sequence[Scored]) -> float | None:
    accepted, rejected = _scores(scored, 1), _scores(scored, 0)
    if not accepted or not rejected:
        return None
    return bisect_left(rejected, accepted[int(len(accepted) * _LOST_ACCEPTS)]) / len(rejected)


def _merge_figures(scored: Sequence[Scored]) -> MergeFigures:
    matched = [each for each in scored if each.row.gold_ids]
    by_issue: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, each in enumerate(matched):
        for issue in set(each.row.gold_ids or ()):
            by_issue[each.row.repo, each.row.review, issue].append(index)
    same = {pair for indexes in by_issue.values() for pair in combinations(indexes, 2)}
    plain = {index for index, each in enumerate(matched) if len(each.row.gold_ids or ()) == 1}
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for index, each in enumerate(matched):
        groups[each.group].append(index)
    joined = {pair for indexes in groups.values() for pair in combinations(indexes, 2)}
    return MergeFigures(
        precision=_mean(pair in same for pair in joined),
        recall=_mean(pair in joined for pair in same),
        unambiguous_recall=_mean(pair in joined for pair in same if plain.issuperset(pair)),
    )


def _scores(scored: Sequence[Scored], label: int) -> list[float]:
    return sorted(each.score for each in scored if each.row.label == label)


def _split(scored: Sequence[Scored], key: Callable[[Scored], Hashable]) -> list[list[Scored]]:
    parts: defaultdict[Hashable, list[Scored]] = defaultdict(list)
    for each in scored:
        parts[key(each)].append(each)
    return list(parts.values())


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
