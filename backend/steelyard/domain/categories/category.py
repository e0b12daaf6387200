"""A kind of problem."""

from typing import NamedTuple


class Category(NamedTuple):
    name: str
    specialist: str
    cwe: str | None = None
