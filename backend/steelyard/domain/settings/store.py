"""Where reviews, verdicts and trust are kept."""

from pydantic import Field

from steelyard.domain.settings.section import Section


class StoreSettings(Section):
    url: str | None = Field(
        default=None,
        repr=False,
        description="A Redis server to use. Unset, an embedded one keeps its data under the home.",
    )
    prefix: str = Field(
        default="steelyard", pattern=r"^[\w.-]+$", description="What every key starts with."
    )
    idle_seconds: float = Field(
        default=600, gt=0, description="How long the embedded server stays up unused."
    )
    retention_days: float = Field(
        default=30,
        gt=0,
        description="How long reviews, source and caches are kept. Verdicts and trust always are.",
    )

    @property
    def retention_seconds(self) -> int:
        return max(1, round(self.retention_days * 86_400))
