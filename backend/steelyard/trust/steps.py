"""The baseline policy: one weight a reviewer, moved by fixed steps."""

from collections.abc import Iterable, Sequence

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

# Clamping makes order matter, so recent steps are kept and walked again after an undo.
_KEPT_STEPS = 100
_FOLDED_BELOW = 0.5


class StepsPolicy:
    def __init__(self, ledger: Ledger, up: float, down: float) -> None:
        self._ledger = ledger
        self._up = up
        self._down = down

    def keys_to_learn(self, judged: Judged) -> Iterable[str]:
        return self._keys(judged.repo, judged.likeness.reviewers)

    def keys_to_estimate(self, repo: str, likeness: Likeness) -> Iterable[str]:
        return self._keys(repo, likeness.reviewers)

    def key_of_weight(self, repo: str | None, reviewer: str) -> str:
        return key_of("steps", repo, reviewer)

    def learn(self, judged: Judged) -> None:
        for key in self.keys_to_learn(judged):
            count, start, steps = self._ledger.get(key, (0, FIRST_WEIGHT, []))
            steps.append([judged.position, self._step(judged)])
            if len(steps) > _KEPT_STEPS:
                start = _clamp(start + steps.pop(0)[1])
            self._ledger.put(key, [count + 1, start, steps])

    def forget(self, judged: Judged, credited: Sequence[str], kept: Sequence[str]) -> None:
        for key in self._keys(judged.repo, [name for name in credited if name not in kept]):
            count, start, steps = self._ledger.get(key)
            others = [step for step in steps if step[0] != judged.position]
            if len(others) == len(steps):
                start = _clamp(start - self._step(judged))
            self._ledger.put(key, [count - 1, start, others] if count > 1 else None)

    def settle(self) -> None:
        """Every step is in the ledger as soon as it is taken."""

    def weight(self, repo: str | None, reviewer: str) -> Weight:
        _, value, steps = self._ledger.get(
            self.key_of_weight(repo, reviewer), (0, FIRST_WEIGHT, [])
        )
        for _, step in steps:
            value = _clamp(value + step)
        return Weight(value, value, value)

    def estimate(self, repo: str, likeness: Likeness) -> Estimate:
        weight, reviewer = max(
            (self.weight(self._scope(repo, name), name).value, name) for name in likeness.reviewers
        )
        why = f"{reviewer} has weight {weight:.2f}"
        return Estimate(weight / HIGHEST_WEIGHT, why, weight < _FOLDED_BELOW)

    def _scope(self, repo: str, reviewer: str) -> str | None:
        return repo if self._ledger.get(self.key_of_weight(repo, reviewer)) else None

    def _keys(self, repo: str, reviewers: Sequence[str]) -> list[str]:
        return [self.key_of_weight(scope, name) for name in reviewers for scope in (None, repo)]

    def _step(self, judged: Judged) -> float:
        step = self._up if judged.entry.accepted else -self._down
        return step if judged.by_person else step * OUTCOME_WORTH


def _clamp(weight: float) -> float:
    return round(min(HIGHEST_WEIGHT, max(LOWEST_WEIGHT, weight)), 4)
