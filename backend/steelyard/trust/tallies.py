"""Accepts and rejects of one kind of finding: they fade, and can be taken back exactly.

Each person's verdicts are kept in short runs of whole numbers. A verdict counts for less with
each later one of that person in the same tally, so a busy repository fades no quiet one.
"""

import math
from bisect import bisect_right
from operator import itemgetter
from typing import NamedTuple

from steelyard.trust.ledger import Ledger, key_of

VERDICT = 100  # one plain verdict, in the whole units that are stored
# However much one person clicks, they never count for more verdicts than this against others.
VOICE = 4
_RUNS_TO_HORIZON = 25
# Runs just past the horizon are kept, because an undo brings them back within it.
_KEPT_RUNS = 30


class Mark(NamedTuple):
    """What one entry of the log adds to a tally."""

    position: int
    person: str
    accepted: bool
    amount: int
    clicks: int  # 1 for a person's verdict, 0 for an outcome
    horizon: int  # after this many later verdicts it counts for nothing; the same for a whole tally


class Tally(NamedTuple):
    accepts: float = 0.0  # faded, and with each person's say limited
    rejects: float = 0.0
    lean: float = 0.0  # from -1 to 1; an accept never lowers it and a reject never raises it
    accept_clicks: int = 0
    reject_clicks: int = 0

    def rate(self, prior: float, strength: float) -> float:
        """The share accepted, drawn towards a prior that is worth so many verdicts."""
        return (self.accepts + strength * prior) / (self.accepts + self.rejects + strength)

    def without(self, part: "Tally") -> "Tally":
        return Tally(
            accepts=max(0.0, self.accepts - part.accepts),
            rejects=max(0.0, self.rejects - part.rejects),
            accept_clicks=self.accept_clicks - part.accept_clicks,
            reject_clicks=self.reject_clicks - part.reject_clicks,
        )


def runs_key(key: str, person: str) -> str:
    return key_of("runs", person, key)


class Tallies:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._unsettled: dict[str, dict[str, int]] = {}
        self._read: dict[str, Tally] = {}

    def __getitem__(self, key: str) -> Tally:
        if key in self._unsettled:
            self._settle(key)
        if key not in self._read:
            self._read[key] = _of_team(self._ledger.get(key, {}))
        return self._read[key]

    def add(self, key: str, mark: Mark) -> None:
        clicks, runs = self._ledger.get(runs_key(key, mark.person), ([0, 0], []))
        if not runs or runs[-1][1] + runs[-1][2] >= mark.horizon * VERDICT / _RUNS_TO_HORIZON:
            runs = [*runs[-_KEPT_RUNS:], [mark.position, 0, 0]]
        runs[-1][2 - mark.accepted] += mark.amount
        clicks[1 - mark.accepted] += mark.clicks
        self._keep(key, mark, clicks, runs)

    def remove(self, key: str, mark: Mark) -> None:
        clicks, runs = self._ledger.get(runs_key(key, mark.person), ([0, 0], []))
        if later := bisect_right(runs, mark.position, key=itemgetter(0)):
            runs[later - 1][2 - mark.accepted] -= mark.amount
        clicks[1 - mark.accepted] -= mark.clicks
        self._keep(key, mark, clicks, [run for run in runs if run[1] or run[2]])

    def settle(self) -> None:
        """Writes each changed tally's sums, which are all that a reader fetches."""
        for key in list(self._unsettled):
            self._settle(key)

    def _keep(self, key: str, mark: Mark, clicks: list[int], runs: list[list[int]]) -> None:
        kept = [clicks, runs] if runs or any(clicks) else None
        self._ledger.put(runs_key(key, mark.person), kept)
        self._unsettled.setdefault(key, {})[mark.person] = mark.horizon

    def _settle(self, key: str) -> None:
        people = self._ledger.get(key, {})
        for person, horizon in self._unsettled.pop(key).items():
            if kept := self._ledger.get(runs_key(key, person)):
                people[person] = [*_faded(kept[1], horizon * VERDICT), *kept[0]]
            else:
                people.pop(person, None)
        self._ledger.put(key, people)
        self._read.pop(key, None)


def _faded(runs: list[list[int]], horizon: int) -> tuple[float, float]:
    """A verdict's worth falls in a straight line, to nothing at the horizon."""
    accepts = rejects = 0.0
    age = 0
    for _, accepted, rejected in reversed(runs):
        older = min(age + accepted + rejected, horizon)
        worth = (older - age) * (1 - (older + age) / (2 * horizon)) / (accepted + rejected)
        accepts += accepted * worth
        rejects += rejected * worth
        age = older
    return accepts / VERDICT, rejects / VERDICT


def _of_team(people: dict[str, list[float]]) -> Tally:
    said = [(a, r, VOICE / (VOICE + a + r)) for a, r, _, _ in people.values()]
    yes = math.fsum(accepts * limit for accepts, _, limit in said)
    no = math.fsum(rejects * limit for _, rejects, limit in said)
    if not yes + no:
        return Tally()
    scale = math.fsum(accepts + rejects for accepts, rejects, _ in said) / (yes + no)
    clicks = [int(sum(person[side] for person in people.values())) for side in (2, 3)]
    return Tally(yes * scale, no * scale, (yes - no) / max(VOICE, yes + no), *clicks)
