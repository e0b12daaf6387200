"""The chance that a finding is accepted, read from its tallies.

It starts from how findings with as many reviewers behind them have fared. Each other facet then
adds, in log odds, how much better or worse than the average finding it has done.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

from steelyard.trust.facets import Facets, band_key, band_of
from steelyard.trust.policy import Likeness
from steelyard.trust.tallies import Tallies, Tally

# How many verdicts it takes for a tally to count as much as what was believed before it.
_FEW = 2
_SOME = 4
_MANY = 10
# The usual number of reviewers in each band of agreement.
_BAND_MIDDLES = (1, 2, 3.5, 6.5, 12.5)
# The facets overlap, so none is counted in full.
_REVIEWER_SHARE = 0.5
_LINEAGE_SHARE = 0.8
_WORDING_SHARE = 0.8
_PATH_SHARE = 0.3
# Folds under .05 where a fifth is accepted, under .25 at a half, and under .54 at seven tenths.
_FOLD_SLOPE = 1.5
_FOLD_SHIFT = 1.1
_ALWAYS_WORTH_SHOWING = 2 / 3
_STANCE_PRIORS = {"upheld": 0.7, "unsure": 0.0, "disproved": -1.7}


def chance_of(tallies: Tallies, facets: Facets, likeness: Likeness, *, wary: bool = False) -> float:
    """If `wary`, one or two verdicts on its look-alikes move it little."""
    here = _MANY if wary else _FEW
    average = tallies[facets.everything].rate(0.5, _MANY)

    def lift(rate: float) -> float:
        return _log_odds(rate) - _log_odds(average)

    def shifted(by: float) -> float:
        return _chance(_log_odds(average) + by)

    start = shifted(_REVIEWER_SHARE * _reviewers_lift(tallies, facets))
    lineage = lift(_narrowed(tallies, facets.lineage, start, (_MANY, _MANY, here, here)))
    wording = _mean([lift(tallies[term].rate(average, _MANY)) for term in facets.terms])
    path_kind = lift(tallies[facets.path_kind].rate(average, _MANY))
    record = _LINEAGE_SHARE * lineage + _WORDING_SHARE * wording + _PATH_SHARE * path_kind
    # The more reviewers have looked and agree, the less is left for a record to tell.
    voices = len(facets.voices)
    log_odds = _agreement(tallies, voices) + record / math.sqrt(voices)
    if facets.stance and likeness.stance:
        prior = shifted(_STANCE_PRIORS[likeness.stance])
        log_odds += lift(tallies[facets.stance].rate(prior, _MANY))
    return _chance(log_odds)


def least_worth_showing(average: float) -> float:
    """The fewer findings a team accepts, the smaller the chance that is still worth a look."""
    return min(_chance(_FOLD_SLOPE * _log_odds(average) - _FOLD_SHIFT), _ALWAYS_WORTH_SHOWING)


def _reviewers_lift(tallies: Tallies, facets: Facets) -> float:
    """Against the average remark: good findings are raised by many, which flatters everyone."""
    usual = tallies[facets.remarks].rate(0.5, _MANY)
    rates = [_narrowed(tallies, voice, usual, (_MANY, _MANY)) for voice in facets.voices]
    return _log_odds(_mean(rates)) - _log_odds(usual)


def _agreement(tallies: Tallies, voices: int) -> float:
    alone = _log_odds(tallies[band_key(0)].rate(0.5, _SOME))
    if voices == 1:
        return alone
    band = band_of(voices)
    usual_gain = _expected_gain(_BAND_MIDDLES[band])
    learned = tallies[band_key(band)].rate(_chance(alone + usual_gain), _MANY)
    return _log_odds(learned) + _expected_gain(voices) - usual_gain


def _expected_gain(voices: float) -> float:
    """In log odds. The second reviewer adds the most, and every further one still adds."""
    return math.log(voices) + (voices - 1) / 4.5


def _narrowed(tallies: Tallies, keys: Sequence[str], rate: float, priors: Sequence[float]) -> float:
    """Goes from the widest tally to the narrowest, counting each verdict at one level only."""
    levels = pairwise([*(tallies[key] for key in keys), Tally()])
    for (wider, narrower), strength in zip(levels, priors, strict=False):
        rate = wider.without(narrower).rate(rate, strength)
    return rate


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else 0.0


def _log_odds(chance: float) -> float:
    bounded = min(max(chance, 1e-4), 1 - 1e-4)
    return math.log(bounded / (1 - bounded))


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
