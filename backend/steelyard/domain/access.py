"""Who is calling, and what they may do."""

from datetime import datetime
from enum import StrEnum

from steelyard.domain.record import Record


class Role(StrEnum):
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    ADMIN = "admin"

    def covers(self, needed: "Role") -> bool:
        return _RANKS[self] >= _RANKS[needed]


_RANKS = {role: rank for rank, role in enumerate(Role)}


class Caller(Record):
    person: str
    role: Role


class Token(Caller):
    """All that is kept of a token, beside its hash."""

    created_at: datetime
