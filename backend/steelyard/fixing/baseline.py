"""What the tests do with no fix, and so what a run with fixes shows."""

from collections import Counter
from dataclasses import dataclass, field

from steelyard.domain.fix_runs import Fate, Proof
from steelyard.workspace.test_runs import SuiteRun

_MOST_NAMED = 3


@dataclass(frozen=True)
class Reading:
    proof: Proof
    reason: str
    fate: Fate = Fate.FIXED  # of the fix that was in the run


@dataclass
class Baseline:
    runs: list[SuiteRun] = field(default_factory=list)
    # Tests that failed and then passed on the same fixed code.
    seen_flaking: set[str] = field(default_factory=set)

    @property
    def failing(self) -> list[str]:
        return sorted(set.intersection(*(set(run.failed) for run in self.runs)))

    @property
    def flaky(self) -> list[str]:
        sometimes = self.seen_flaking.union(*(run.failed for run in self.runs))
        return sorted(sometimes.difference(self.failing))

    @property
    def flakes(self) -> bool:
        return bool(self.flaky) or len({run.ok for run in self.runs}) > 1

    def read(self, run: SuiteRun) -> Reading:
        if run.empty and all(earlier.empty for earlier in self.runs) and run.code in self._codes:
            return Reading(Proof.NOT_TESTED, "The test command finds no tests.")
        fewest = min(earlier.passed for earlier in self.runs) - len(self.flaky)
        lost = f"Only {run.passed} tests pass, of {fewest} that passed before."
        if run.ok:
            return _broken(lost) if run.passed < fewest else self._read_success(run)
        known = Counter(self.seen_flaking)
        for earlier in self.runs:
            known |= earlier.failed
        new = sorted(run.failed - known)
        # Only a runner that names what fails lets an old failure be told from a new one.
        accounted_for = all(earlier.ok or _is_itemised(earlier) for earlier in self.runs)
        if not accounted_for:
            return _unproven(run)
        if new:
            return _broken(f"It breaks {_named(new)}.")
        if not _is_itemised(run) or run.code not in (self._codes - {0} or {run.code}):
            return _broken(f"With it the test command {_ending(run)}.")
        if run.passed < fewest:
            return _broken(lost)
        if not run.passed:
            return _unproven(run)
        failing = _named(sorted(run.failed))
        return Reading(Proof.NO_NEW_FAILURES, f"{_passes(run)}; {failing} failed without it too.")

    @property
    def _codes(self) -> set[int | None]:
        return {run.code for run in self.runs}

    def _read_success(self, run: SuiteRun) -> Reading:
        if self.flakes:
            flaky = _named(self.flaky) or "the test command"
            return Reading(Proof.NO_NEW_FAILURES, f"{_passes(run)}, but {flaky} flaked.")
        return Reading(Proof.PASSED, f"{_passes(run)}.")


def _is_itemised(run: SuiteRun) -> bool:
    return run.code is not None and bool(run.failed)


def _broken(reason: str) -> Reading:
    return Reading(Proof.FAILED, reason, Fate.FAILED_TESTS)


def _unproven(run: SuiteRun) -> Reading:
    reason = (
        f"The test command {_ending(run)}, and failed before any fix too, so it proves nothing."
    )
    return Reading(Proof.FAILED, reason, Fate.UNPROVEN)


def _ending(run: SuiteRun) -> str:
    return "is stopped at its limit" if run.code is None else f"exits with {run.code}"


def _passes(run: SuiteRun) -> str:
    return {0: "The test command passes", 1: "1 test passes"}.get(
        run.passed, f"{run.passed} tests pass"
    )


def _named(tests: list[str]) -> str:
    more = f" and {len(tests) - _MOST_NAMED} more" if len(tests) > _MOST_NAMED else ""
    return ", ".join(tests[:_MOST_NAMED]) + more
