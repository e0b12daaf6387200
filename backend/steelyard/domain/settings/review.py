"""What is reviewed, and by whom."""

from typing import Literal

from pydantic import Field

from steelyard.domain.settings.section import Section

Preset = Literal["fast", "standard", "deep"]


class ReviewSettings(Section):
    preset: Preset = Field(default="standard", description="How much is asked of models.")
    angles: list[str] | None = Field(
        default=None, description="The specialists that take part. Unset, all of them."
    )

    def wants(self, specialist: str) -> bool:
        return self.angles is None or specialist in self.angles
