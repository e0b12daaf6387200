"""Everything that can be configured. It is parsed once and passed in."""

from pathlib import Path

from pydantic import Field

from steelyard.domain.settings.fix import FixSettings
from steelyard.domain.settings.github import GitHubSettings
from steelyard.domain.settings.models import ModelSettings
from steelyard.domain.settings.review import ReviewSettings
from steelyard.domain.settings.rules import RuleSettings
from steelyard.domain.settings.section import Section
from steelyard.domain.settings.server import ServerSettings
from steelyard.domain.settings.store import StoreSettings
from steelyard.domain.settings.trust import TrustSettings


class Folders(Section):
    data: Path
    config: Path
    cache: Path

    @classmethod
    def under(cls, home: Path) -> "Folders":
        return cls(data=home, config=home, cache=home / "cache")


class Settings(Section):
    folders: Folders
    # The process's environment over the user's .env file: the only place keys are read from.
    environment: dict[str, str] = Field(default={}, repr=False, exclude=True)
    repo: str | None = Field(
        default=None, description="The repository's name. Unset, its remote or else its folder."
    )
    review: ReviewSettings = Field(default_factory=ReviewSettings)
    rules: RuleSettings = Field(default_factory=RuleSettings)
    models: ModelSettings = Field(default_factory=ModelSettings)
    trust: TrustSettings = Field(default_factory=TrustSettings)
    fix: FixSettings = Field(default_factory=FixSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    github: GitHubSettings = Field(default_factory=GitHubSettings)
