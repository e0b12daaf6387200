"""Pull requests on GitHub."""

from steelyard.domain.settings.section import Section


class GitHubSettings(Section):
    """Pull requests on GitHub."""
