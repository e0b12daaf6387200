"""What `steelyard review` was asked for, and the code that it stands for."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from steelyard.cli.options import settings_for
from steelyard.config.loading import load_settings
from steelyard.domain.errors import TooLargeError, UsageError
from steelyard.domain.settings import Settings
from steelyard.domain.sources import Snapshot
from steelyard.review.pastes import from_paste
from steelyard.workspace.encoding import EncodingError, decode
from steelyard.workspace.repository import find_root
from steelyard.workspace.snapshots import from_diff, from_paths, from_staged
from steelyard.workspace.source_files import size_reason

# Each flag, and those that it cannot be given with.
_CONFLICTS = {
    "-": ("PATH", "--code", "--diff", "--staged", "--pr", "--scan"),
    "--code": ("PATH", "--diff", "--staged", "--pr", "--scan"),
    "--diff": ("--staged", "--pr", "--scan", "--language"),
    "--staged": ("--pr", "--scan", "--language"),
    "--pr": ("PATH", "--scan", "--language", "--new-only", "--repo"),
    "--post": ("--dry-run",),
    "--scan": ("--language",),
    "--resume": ("PATH",),
    "--server": ("--scan", "--import", "--dry-run", "--post", "--new-only"),
}


@dataclass(frozen=True)
class SettingFlags:
    overrides: Mapping[str, Any]
    models: Mapping[str, str | None]
    env_file: Path | None

    def settings(self, root: Path | None) -> Settings:
        return settings_for(root, self.overrides, self.env_file, **self.models)

    def settings_under(self, repository_config: str | None) -> Settings:
        return load_settings(None, self.overrides, self.env_file, repository_config, self.models)


@dataclass(frozen=True)
class ReviewRequest:
    paths: list[str]
    code: str | None
    diff: str | None
    staged: bool
    pr: str | None
    post: bool
    language: str | None
    repo: str | None
    imported: list[Path]
    new_only: bool
    quiet: bool
    scan: bool
    plan_only: bool
    max_units: int | None
    resume: str | None
    unit_reports: Path | None
    dry_run: bool
    server: str | None

    @property
    def places(self) -> list[Path]:
        return [Path(path) for path in self.paths if path != "-"]

    def check(self) -> None:
        given = {f"--{name.replace('_', '-')}" for name, value in vars(self).items() if value}
        also = {"-": "-" in self.paths, "PATH": self.places, "--import": self.imported}
        given |= {name for name, value in also.items() if value}
        given |= {"--code"} if self.code is not None else set()
        for name, others in _CONFLICTS.items():
            for other in others:
                if {name, other} <= given:
                    raise UsageError(f"{name} and {other} cannot be given together.")
        if self.post and not self.pr:
            raise UsageError("--post needs --pr.")
        if "" in (*self.paths, self.diff, self.pr, self.resume):
            raise UsageError("An argument is empty. Is a shell variable unset?")

    def snapshot(self, settings: Settings) -> Snapshot:
        if self.code is not None or "-" in self.paths:
            text = _read_standard_input(settings) if self.code is None else self.code
            remedy = "Name it with --language, as in `--language python`."
            return from_paste(text, self.language, settings, repo=self.repo, remedy=remedy)
        if self.staged:
            return from_staged(find_root(self.places), settings, self.places)
        if self.diff:
            return from_diff(find_root(self.places), settings, self.diff, self.places)
        return from_paths(self.places, settings, language=self.language)


def _read_standard_input(settings: Settings) -> str:
    data = sys.stdin.buffer.read(settings.review.max_file_bytes + 1)
    if len(data) > settings.review.max_file_bytes:
        raise TooLargeError(f"Standard input is {size_reason(settings)}.")
    try:
        return decode(data)
    except EncodingError as error:
        raise UsageError(f"Standard input is {error}.") from error
