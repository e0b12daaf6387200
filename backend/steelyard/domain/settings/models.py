"""Which models are asked, and how."""

from steelyard.domain.settings.section import Section


class ModelSettings(Section):
    """Which models are asked, and how."""
