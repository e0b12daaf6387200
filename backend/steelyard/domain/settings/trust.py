"""How verdicts become trust."""

from steelyard.domain.settings.section import Section


class TrustSettings(Section):
    """How verdicts become trust."""
