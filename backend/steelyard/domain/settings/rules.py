"""The built-in rules and outside tools."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from steelyard.domain.panel import REVIEWERS
from steelyard.domain.settings.section import Section

ToolPreset = Literal["semgrep", "eslint", "go-vet", "staticcheck"]
ToolName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9._-]{0,39}$")]


class ToolSettings(Section):
    preset: ToolPreset | None = Field(
        default=None, description="A tool whose command and output are known."
    )
    command: str | None = Field(
        default=None,
        min_length=1,
        description="A command that prints SARIF, with shell quoting; {files} stands for the "
        "files under review. With a preset, the program to run in place of the usual one.",
    )
    arguments: list[str] = Field(default=[], description="Added to the command.")
    languages: list[str] | None = Field(
        default=None, description="The languages that it reads. Unset, the preset's, or all."
    )
    timeout_seconds: float = Field(default=300, gt=0, description="How long it may run.")

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if self.preset is None and not (self.command or "").strip():
            raise ValueError("a tool needs a preset or a command")
        return self


class RuleSettings(Section):
    """The built-in rules and outside tools."""

    disable: list[str] = Field(default=[], description="Rule ids and ruff codes to turn off.")
    cores: int | None = Field(
        default=None, ge=1, description="How many cores the rules use. Unset, all, up to 8."
    )
    tools: dict[ToolName, ToolSettings] = Field(
        default={},
        description="Outside tools that join the panel, by reviewer name. From a repository's "
        "file, only after `steelyard allow`.",
    )

    @model_validator(mode="after")
    def _tools_have_names_of_their_own(self) -> Self:
        if taken := sorted(self.tools.keys() & set(REVIEWERS)):
            raise ValueError(f"the tool name {taken[0]!r} belongs to a built-in reviewer")
        return self
