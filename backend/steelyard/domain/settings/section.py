"""The base of every group of settings."""

from pydantic import ConfigDict

from steelyard.domain.record import Record


class Section(Record):
    """Refuses unknown keys, so that a misspelt one is never silently without effect."""

    model_config = ConfigDict(extra="forbid")
