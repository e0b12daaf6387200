"""Matches findings to known vulnerabilities."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import Field, ValidationError, computed_field

from steelyard.domain.errors import UsageError
from steelyard.domain.findings import Problem
from steelyard.domain.record import Record

LINES_OF_SLACK = 10


class Vulnerability(Record):
    repo: str = Field(pattern=r"^[\w-][\w.-]*$")
    url: str = ""
    commit: str = ""
    path: str
    line: int
    end_line: int | None = None
    cwes: list[str]
    vulnerable: bool = True  # false marks a look-alike, which no finding may claim

    def is_claimed_by(self, finding: Problem) -> bool:
        last = self.end_line or self.line
        is_near = self.line - LINES_OF_SLACK <= finding.line <= last + LINES_OF_SLACK
        return (
            self.vulnerable and finding.path == self.path and finding.cwe in self.cwes and is_near
        )


class Score(Record):
    right: int = 0
    wrong: int = 0
    missed: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(**{name: count + getattr(other, name) for name, count in self})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def precision(self) -> float:
        return self.right / max(1, self.right + self.wrong)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def recall(self) -> float:
        return self.right / max(1, self.right + self.missed)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def f1(self) -> float:
        return 2 * self.right / max(1, 2 * self.right + self.wrong + self.missed)


def read_truth(file: Path) -> list[Vulnerability]:
    try:
        lines = file.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read {file}: {error}") from error
    truth = []
    for number, line in enumerate(lines, 1):
        try:
            truth += [Vulnerability.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            first = error.errors()[0]
            where = ": ".join([f"{file}, line {number}", *map(str, first["loc"])])
            raise UsageError(f"{where}: {first['msg']}") from error
    if not truth:
        raise UsageError(f"{file} lists no vulnerabilities.")
    return truth


def score(findings: Iterable[Problem], truth: Sequence[Vulnerability]) -> Score:
    """A finding claims at most one vulnerability, and is wrong if it gets none."""
    claims = [
        [place for place, known in enumerate(truth) if known.is_claimed_by(finding)]
        for finding in findings
    ]
    holders: dict[int, int] = {}

    def settle(finding: int, tried: set[int]) -> bool:
        # An earlier finding moves to another vulnerability if it can, so order does not matter.
        for place in claims[finding]:
            if place not in tried:
                tried.add(place)
                if place not in holders or settle(holders[place], tried):
                    holders[place] = finding
                    return True
        return False

    right = sum(settle(finding, set()) for finding in range(len(claims)))
    missed = sum(known.vulnerable for known in truth) - right
    return Score(right=right, wrong=len(claims) - right, missed=missed)
