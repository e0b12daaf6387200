"""Applies the entries of the log to the ledger. The same log always gives the same ledger."""

from collections.abc import Iterator, Mapping, Sequence

from steelyard.domain.settings.trust import TrustSettings
from steelyard.domain.verdicts import LogEntry
from steelyard.trust import figures, guidance
from steelyard.trust.estimate import EstimatePolicy
from steelyard.trust.ledger import Ledger, key_of
from steelyard.trust.policy import Judged, Policy
from steelyard.trust.steps import StepsPolicy


def policy_for(ledger: Ledger, settings: TrustSettings) -> Policy:
    if settings.policy == "steps":
        return StepsPolicy(ledger, settings.step_up, settings.step_down)
    return EstimatePolicy(ledger)


def effect_key(position: int) -> str:
    """Where an entry's effect is kept: the reviewers it still credits, and the weights it moved."""
    return key_of("effect", str(position))


class Learner:
    def __init__(self, ledger: Ledger, policy: Policy) -> None:
        self._ledger = ledger
        self._policy = policy

    def learn(self, entries: Mapping[int, LogEntry], replaced: Mapping[int, LogEntry]) -> None:
        """Takes `entries` in order, by position. `replaced` holds those that they take back."""
        known = {**replaced, **entries}
        judged = {at: found for at in known if (found := Judged.at(at, known[at]))}
        self._ledger.preload(key for found in judged.values() for key in self._keys(found))
        for position, entry in entries.items():
            taken_back = [judged[earlier] for earlier in entry.replaces]
            self._apply(position, entry, judged.get(position), taken_back)
        self._policy.settle()

    def _keys(self, judged: Judged) -> Iterator[str]:
        yield from self._policy.keys_to_learn(judged)
        yield from (effect_key(judged.position), guidance.REPOS, guidance.lessons_key(judged.repo))
        yield guidance.rejections_key(judged.repo, judged.finding.path, judged.finding.symbol)
        for scope in (None, judged.repo):
            yield figures.figures_key(scope)
            yield from (figures.history_key(scope, name) for name in judged.likeness.reviewers)

    def _apply(
        self, position: int, entry: LogEntry, new: Judged | None, taken_back: Sequence[Judged]
    ) -> None:
        before = {
            (scope, reviewer): self._policy.weight(scope, reviewer).value
            for judged in ([new] if new else []) + list(taken_back)
            for reviewer in judged.likeness.reviewers
            for scope in (None, judged.repo)
        }
        control = entry.control
        only = control.name if control and control.target == "reviewer" else None
        for judged in taken_back:
            self._take_back(judged, only)
        if new:
            self._take_in(new)
        elif control:
            guidance.set_control(self._ledger, control)
        elif entry.lesson and entry.repo:
            guidance.rewrite_lesson(self._ledger, entry.repo, entry.lesson, entry.note)
        changes = []
        for (scope, reviewer), old in before.items():
            if (weight := self._policy.weight(scope, reviewer)).value != old:
                changes.append([reviewer, scope, old, weight.value])
                figures.record_weight(self._ledger, scope, reviewer, position, weight)
        self._ledger.put(effect_key(position), [new.likeness.reviewers if new else [], changes])

    def _take_in(self, judged: Judged) -> None:
        self._policy.learn(judged)
        figures.count_verdict(self._ledger, judged, judged.likeness.reviewers, +1)
        if judged.by_person and not judged.entry.accepted:
            guidance.remember_rejection(self._ledger, judged)
        if judged.repo not in (repos := self._ledger.get(guidance.REPOS, [])):
            self._ledger.put(guidance.REPOS, sorted([*repos, judged.repo]))

    def _take_back(self, judged: Judged, only: str | None) -> None:
        """The reset of `only` one reviewer leaves what the others who raised it have earned."""
        credited, changes = self._ledger.get(effect_key(judged.position))
        if not credited:
            return
        kept = [name for name in credited if name != only] if only else []
        self._policy.forget(judged, credited, kept)
        figures.count_verdict(self._ledger, judged, credited, -1)
        if kept:
            figures.count_verdict(self._ledger, judged, kept, +1)
        elif judged.by_person and not judged.entry.accepted:
            guidance.forget_rejection(self._ledger, judged)
        self._ledger.put(effect_key(judged.position), [kept, changes])
