"""What is reviewed, and by whom."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from steelyard.domain.findings import Severity
from steelyard.domain.settings.section import Section

Preset = Literal["fast", "standard", "deep"]


def _split_at_commas(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Names = Annotated[
    list[str], BeforeValidator(_split_at_commas, json_schema_input_type=list[str] | str)
]
Patterns = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=list[str] | str)]


class ReviewSettings(Section):
    """What is reviewed, and by whom."""

    preset: Preset = Field(default="standard", description="How much is asked of models.")
    angles: Names | None = Field(
        default=None, description="The specialists that take part. Unset, all of them."
    )
    fail_on: Severity | None = Field(
        default=None, description="Exit with 1 if a shown finding is at least this severe."
    )
    include: Patterns = Field(
        default=[], description="Review only the paths that match, in `.gitignore` syntax."
    )
    exclude: Patterns = Field(
        default=[],
        description="Skip the paths that match, in `.gitignore` syntax. All layers' lists add up.",
    )
    skip_tests: bool = Field(default=False, description="Skip test files.")
    max_file_bytes: int = Field(
        default=1_000_000, gt=0, description="A larger file is listed as skipped."
    )
    unit_lines: int = Field(
        default=20_000, gt=0, description="The most lines that a scan puts in one unit."
    )

    def wants(self, specialist: str) -> bool:
        return self.angles is None or specialist in self.angles
