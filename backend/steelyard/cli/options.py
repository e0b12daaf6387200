"""The flags that several commands share, and the settings that they lead to."""

import sys
from collections.abc import Mapping
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from steelyard.config.loading import Configuration
    from steelyard.domain.settings import Settings


class ExitCode(IntEnum):
    DONE = 0
    FINDINGS = 1
    USAGE = 2
    INCOMPLETE = 3


class FormatName(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    SARIF = "sarif"
    HTML = "html"


SeverityName = Literal["info", "low", "medium", "high", "critical"]
PresetName = Literal["fast", "standard", "deep"]


def flag(name: str, description: str) -> Any:
    return typer.Option(name, help=description)


def valued(name: str, metavar: str, description: str) -> Any:
    return typer.Option(name, metavar=metavar, help=description)


def _server_or_variable(context: typer.Context, given: str | None) -> str | None:
    """Typer's own `envvar` would miss a variable that is set in a .env file."""
    from steelyard.config.environment import read_environment

    if given is not None or context.resilient_parsing:
        return given
    env_file = context.params.get("env_file")
    return read_environment(Path(env_file) if env_file else None)[1].get("STEELYARD_SERVER")


Formats = Annotated[
    list[FormatName] | None,
    valued("--format", "FORMAT", "text (the default), json, markdown, sarif or html. Repeatable."),
]
Outputs = Annotated[
    list[Path] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write the report here; the extension can tell its format. Repeatable.",
    ),
]
Folded = Annotated[bool, flag("--folded", "Spell out folded findings too.")]
Provider = Annotated[
    str | None, valued("--provider", "NAME", "Who serves the model: openai, ollama, openai-compat…")
]
Model = Annotated[str | None, valued("--model", "NAME", "One model for every role.")]
BaseUrl = Annotated[str | None, valued("--base-url", "URL", "The model server's address.")]
Reviewer = Annotated[
    str | None,
    valued(
        "--reviewer", "MODEL", "The model of the specialists and the scanner. With A,B both vote."
    ),
]
Critic = Annotated[
    str | None, valued("--critic", "MODEL", "The critic's model, such as qwen3:8b@ollama.")
]
Coder = Annotated[str | None, valued("--coder", "MODEL", "The model that writes fixes.")]
Judge = Annotated[str | None, valued("--judge", "MODEL", "The model that judges fixes.")]
TokenBudget = Annotated[
    int | None, valued("--token-budget", "N", "Stop asking models after this many tokens.")
]
Preset = Annotated[PresetName | None, typer.Option("--preset", help="How much is asked of models.")]
EnvFile = Annotated[
    Path | None,
    typer.Option(
        "--env-file",
        metavar="FILE",
        is_eager=True,
        help="Read keys and STEELYARD_* variables from this file.",
    ),
]
Server = Annotated[
    str | None,
    typer.Option(
        "--server",
        metavar="URL",
        callback=_server_or_variable,
        help="A team's server. Default: STEELYARD_SERVER. The token is STEELYARD_TOKEN.",
    ),
]


def settings_for(
    root: Path | None,
    overrides: Mapping[str, Any] | None = None,
    env_file: Path | None = None,
    **model_flags: str | None,
) -> "Settings":
    return configuration_for(root, overrides, env_file, **model_flags).settings


def configuration_for(
    root: Path | None,
    overrides: Mapping[str, Any] | None = None,
    env_file: Path | None = None,
    **model_flags: str | None,
) -> "Configuration":
    """Loads the settings, and says what in the repository's file does not count."""
    from steelyard.config.loading import load_configuration

    loaded = load_configuration(root, overrides, env_file, model_flags=model_flags)
    if not loaded.approved:
        keys = ", ".join(loaded.guarded)
        say(f"Not using {keys} from .steelyard.yml until you run `steelyard allow`.")
    if loaded.machine_wide:
        keys = ", ".join(loaded.machine_wide)
        say(f"Not using {keys} from .steelyard.yml: only your own configuration can set that.")
    return loaded


def say(message: str) -> None:
    """Progress and advice go to standard error, so that results can be piped."""
    from steelyard.reports.plain_text import printable

    sys.stderr.write(printable(message) + "\n")
