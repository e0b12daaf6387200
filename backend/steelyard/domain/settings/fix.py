"""How fixes are made and tested."""

from steelyard.domain.settings.section import Section


class FixSettings(Section):
    """How fixes are made and tested."""
