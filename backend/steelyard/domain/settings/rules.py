"""The built-in rules and outside tools."""

from steelyard.domain.settings.section import Section


class RuleSettings(Section):
    """The built-in rules and outside tools."""
