"""The API, its limits and its workers."""

from steelyard.domain.settings.section import Section


class ServerSettings(Section):
    """The API, its limits and its workers."""
