"""What every way of learning provides."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from steelyard.domain.findings import Finding
from steelyard.domain.path_kinds import PathKind, kind_of
from steelyard.domain.verdicts import LogEntry, Traits

LOWEST_WEIGHT = 0.1
FIRST_WEIGHT = 1.0
HIGHEST_WEIGHT = 2.0
# Against a person's verdict, what a fix's fate or a mended line is worth.
OUTCOME_WORTH = 0.25


class Likeness(NamedTuple):
    """All that a score depends on, so that the look-alikes of a review are scored once."""

    voices: tuple[tuple[str, str], ...]  # reviewer and source
    rule: str
    category: str
    kind: PathKind
    message: str
    stance: str | None

    @classmethod
    def of(cls, finding: Finding | Traits) -> "Likeness":
        if isinstance(finding, Traits):
            stance = finding.stance
        else:
            stance = finding.critic.stance if finding.critic else None
        voices = tuple(dict.fromkeys((vote.reviewer, vote.source) for vote in finding.votes))
        kind = kind_of(finding.path)
        return cls(voices, finding.rule, finding.category, kind, finding.message, stance)

    @property
    def reviewers(self) -> list[str]:
        return list(dict.fromkeys(reviewer for reviewer, _ in self.voices))


class Judged(NamedTuple):
    """An entry of the log that says yes or no to a finding."""

    position: int
    entry: LogEntry
    repo: str
    finding: Traits
    likeness: Likeness

    @classmethod
    def at(cls, position: int, entry: LogEntry) -> "Judged | None":
        if entry.finding is None or entry.repo is None:
            return None
        return cls(position, entry, entry.repo, entry.finding, Likeness.of(entry.finding))

    @property
    def by_person(self) -> bool:
        return self.entry.kind == "verdict"


class Weight(NamedTuple):
    value: float
    low: float
    high: float


class Estimate(NamedTuple):
    score: float
    why: str
    unwanted: bool  # the verdicts so far are enough to fold it
    critic_believed: bool = True


class Policy(Protocol):
    def keys_to_learn(self, judged: Judged) -> Iterable[str]:
        """The keys that `learn` and `forget` will read, so that they are fetched at once."""

    def keys_to_estimate(self, repo: str, likeness: Likeness) -> Iterable[str]: ...

    def key_of_weight(self, repo: str | None, reviewer: str) -> str: ...

    def learn(self, judged: Judged) -> None: ...

    def forget(self, judged: Judged, credited: Sequence[str], kept: Sequence[str]) -> None:
        """Takes back what was learned for the `credited` reviewers, but for those `kept`."""

    def settle(self) -> None:
        """Puts all that was learned into the ledger."""

    def weight(self, repo: str | None, reviewer: str) -> Weight: ...

    def estimate(self, repo: str, likeness: Likeness) -> Estimate: ...
