"""The default policy: estimates the chance that this team accepts this finding."""

import math
from collections.abc import Iterable, Sequence

from steelyard.domain.path_kinds import PathKind
from steelyard.trust.chance import chance_of, least_worth_showing
from steelyard.trust.facets import Facets, band_key, facets_of
from steelyard.trust.ledger import Ledger, key_of
from steelyard.trust.policy import (
    FIRST_WEIGHT,
    HIGHEST_WEIGHT,
    LOWEST_WEIGHT,
    OUTCOME_WORTH,
    Estimate,
    Judged,
    Likeness,
    Weight,
)
from steelyard.trust.tallies import VERDICT, VOICE, Mark, Tallies, Tally, runs_key

# An unwanted finding is true, so it says little beyond the taste of its own repository.
_UNWANTED_ELSEWHERE = 0.25
_USUAL_RATING = 3
_REJECTS_TO_FOLD = 3
_REJECTS_TO_OVERRULE = 5  # a rule that is accepted in other places
_LOOK_ALIKE_RATE = 0.2
_VERDICTS_TO_COMPARE = 20
_CRITIC_PRIOR = (0.15, 6)
_CRITIC_DOUBTED = 0.4
_NINE_IN_TEN = 1.645
# Weights and a repository's taste follow a change of mind soon; broad averages hold steady.
_SHORT_MEMORY = 100
_LONG_MEMORY = 1_000
# All outcomes share one voice, under a name that no person can have.
_OUTCOMES = key_of("outcomes", None)


class EstimatePolicy:
    def __init__(self, ledger: Ledger) -> None:
        self._tallies = Tallies(ledger)

    def keys_to_learn(self, judged: Judged) -> Iterable[str]:
        for key, mark in self._marks(judged, judged.likeness.reviewers).items():
            yield from (key, runs_key(key, mark.person))

    def keys_to_estimate(self, repo: str, likeness: Likeness) -> Iterable[str]:
        return (*facets_of(repo, likeness).keys(), band_key(0))

    def key_of_weight(self, repo: str | None, reviewer: str) -> str:
        return key_of("weight", repo, reviewer)

    def learn(self, judged: Judged) -> None:
        for key, mark in self._marks(judged, judged.likeness.reviewers).items():
            self._tallies.add(key, mark)

    def forget(self, judged: Judged, credited: Sequence[str], kept: Sequence[str]) -> None:
        staying = self._marks(judged, kept) if kept else {}
        for key, mark in self._marks(judged, credited).items():
            if key not in staying:
                self._tallies.remove(key, mark)

    def settle(self) -> None:
        self._tallies.settle()

    def weight(self, repo: str | None, reviewer: str) -> Weight:
        tally = self._tallies[self.key_of_weight(repo, reviewer)]
        error = math.sqrt((1 - tally.lean**2) / (tally.accepts + tally.rejects + VOICE))
        spread = _NINE_IN_TEN * error
        return Weight(*(_on_scale(tally.lean + shift) for shift in (0, -spread, spread)))

    def estimate(self, repo: str, likeness: Likeness) -> Estimate:
        facets = facets_of(repo, likeness)
        score = chance_of(self._tallies, facets, likeness)
        vouched_for = score >= 0.5 and len(likeness.reviewers) > 1
        put_off = not vouched_for and self._look_alikes_were_rejected(facets)
        unwanted = put_off or self._is_far_below_average(score, facets, likeness)
        stance = self._tallies[facets.stance] if facets.stance else Tally()
        believed = stance.rate(*_CRITIC_PRIOR) < _CRITIC_DOUBTED
        return Estimate(round(score, 4), self._why(facets, likeness, unwanted), unwanted, believed)

    def _look_alikes_were_rejected(self, facets: Facets) -> bool:
        if not facets.lineage:
            return False
        alike = self._tallies[facets.lineage[-1]]
        elsewhere = self._tallies[facets.lineage[1]].without(alike)
        needed = _REJECTS_TO_OVERRULE if elsewhere.accepts > elsewhere.rejects else _REJECTS_TO_FOLD
        return alike.reject_clicks >= needed and alike.rate(0.5, 1) <= _LOOK_ALIKE_RATE

    def _is_far_below_average(self, score: float, facets: Facets, likeness: Likeness) -> bool:
        remarks = self._tallies[facets.remarks]
        if remarks.accept_clicks + remarks.reject_clicks < _VERDICTS_TO_COMPARE:
            return False
        least = least_worth_showing(remarks.rate(0.5, 1))
        return score < least and chance_of(self._tallies, facets, likeness, wary=True) < least

    def _why(self, facets: Facets, like: Likeness, unwanted: bool) -> str:
        """The narrowest record that bears the outcome out."""
        in_kind = "here" if like.kind is PathKind.SOURCE else f"in {like.kind} files here"
        records = []
        if facets.lineage:
            category, rule, here, alike = (self._tallies[key] for key in facets.lineage)
            records = [
                (alike, f"{{}} {in_kind}"),
                (here, "{} here"),
                (rule.without(here), "{} elsewhere"),
                (category, f"{like.category} findings were {{}}"),
            ]
        if unwanted and len(like.voices) == 1:
            alone = self._tallies[facets.agreement]
            records.append((alone, "findings that only one reviewer raised were {}"))
        reviewer = self._tallies[facets.voices[0][0]]
        records.append((reviewer, f"findings of {like.voices[0][0]} were {{}}"))
        agreeing = len(like.reviewers)
        reasons = [f"{agreeing} reviewers agree"] if agreeing > 1 and not unwanted else []
        for tally, phrase in records:
            accepted, rejected = tally.accept_clicks, tally.reject_clicks
            if rejected > accepted or (accepted and not unwanted):
                return "; ".join([*reasons, phrase.replace("{}", _record(accepted, rejected))])
        if unwanted:
            return "findings like it were accepted far less often than others"
        return reasons[0] if reasons else "no verdicts on findings like it yet"

    def _marks(self, judged: Judged, reviewers: Sequence[str]) -> dict[str, Mark]:
        """What a verdict adds to each tally, where only these reviewers are credited."""
        entry = judged.entry
        worth = VERDICT * (entry.rating or _USUAL_RATING) / _USUAL_RATING
        if not judged.by_person:
            worth *= OUTCOME_WORTH
        person = entry.person if judged.by_person else _OUTCOMES
        clicks = int(judged.by_person)
        here = Mark(judged.position, person, entry.accepted, round(worth), clicks, _SHORT_MEMORY)
        if entry.reason == "unwanted":
            worth *= _UNWANTED_ELSEWHERE
        anywhere = here._replace(amount=round(worth), horizon=_LONG_MEMORY)
        facets = facets_of(judged.repo, judged.likeness)
        voices = zip(judged.likeness.voices, facets.voices, strict=True)
        credited = facets._replace(voices=[keys for (who, _), keys in voices if who in reviewers])
        marks = dict.fromkeys(credited.keys(), anywhere) | dict.fromkeys(facets.lineage[2:], here)
        marks[facets.remarks] = anywhere._replace(amount=anywhere.amount * len(facets.voices))
        for reviewer in reviewers:
            marks[self.key_of_weight(None, reviewer)] = here._replace(amount=anywhere.amount)
            marks[self.key_of_weight(judged.repo, reviewer)] = here
        return marks


def _on_scale(lean: float) -> float:
    reach = HIGHEST_WEIGHT - FIRST_WEIGHT if lean > 0 else FIRST_WEIGHT - LOWEST_WEIGHT
    return round(FIRST_WEIGHT + reach * min(1.0, max(-1.0, lean)), 4)


def _record(accepted: int, rejected: int) -> str:
    verb, times = ("rejected", rejected) if rejected > accepted else ("accepted", accepted)
    total = accepted + rejected
    return f"{verb} once" if total == 1 else f"{verb} {times} of {total} times"
