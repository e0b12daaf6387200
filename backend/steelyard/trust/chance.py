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
_FEW = 4
_MANY = 10
_AGREEMENT_PRIOR = 10
# The log odds gained for each e-fold of agreeing reviewers, and each band's middle in e-folds.
_AGREEMENT_SLOPE = 1.6
_BAND_MIDDLES = [math.log(voices) for voices in (1, 2, 3.5, 6.5, 12.5)]
# The facets overlap, so none is counted in full.
_LINEAGE_SHARE = 0.8
_WORDING_SHARE = 0.8
_PATH_SHARE = 0.3
_STANCE_PRIORS = {"upheld": 0.7, "unsure": 0.0, "disproved": -1.7}


def chance_of(tallies: Tallies, facets: Facets, likeness: Likeness) -> float:
    average = tallies[facets.everything].rate(0.5, _FEW)

    def lift(rate: float) -> float:
        return _log_odds(rate) - _log_odds(average)

    by_voice = [_narrowed(tallies, voice, average, _MANY) for voice in facets.voices]
    lineage = _narrowed(tallies, facets.lineage, _mean(by_voice), _FEW)
    wording = _mean([lift(tallies[term].rate(average, _MANY)) for term in facets.terms])
    path_kind = lift(tallies[facets.path_kind].rate(average, _MANY))
    record = _LINEAGE_SHARE * lift(lineage) + _WORDING_SHARE * wording + _PATH_SHARE * path_kind
    # The more reviewers have looked and agree, the less is left for a record to tell.
    voices = len(facets.voices)
    log_odds = _agreement(tallies, voices) + record / math.sqrt(voices)
    if facets.stance and likeness.stance:
        prior = _chance(_log_odds(average) + _STANCE_PRIORS[likeness.stance])
        log_odds += lift(tallies[facets.stance].rate(prior, _MANY))
    return _chance(log_odds)


def _agreement(tallies: Tallies, voices: int) -> float:
    alone = _log_odds(tallies[band_key(0)].rate(0.5, _FEW))
    if voices == 1:
        return alone
    band = band_of(voices)
    prior = _chance(alone + _AGREEMENT_SLOPE * _BAND_MIDDLES[band])
    learned = _log_odds(tallies[band_key(band)].rate(prior, _AGREEMENT_PRIOR))
    return learned + _AGREEMENT_SLOPE * (math.log(voices) - _BAND_MIDDLES[band])


def _narrowed(tallies: Tallies, keys: Sequence[str], rate: float, strength: float) -> float:
    """Goes from the widest tally to the narrowest, counting each verdict at one level only."""
    for wider, narrower in pairwise([*(tallies[key] for key in keys), Tally()]):
        rate = wider.without(narrower).rate(rate, strength)
    return rate


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else 0.0


def _log_odds(chance: float) -> float:
    bounded = min(max(chance, 1e-4), 1 - 1e-4)
    return math.log(bounded / (1 - bounded))


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
