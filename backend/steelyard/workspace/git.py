"""Git, run so that no one's configuration changes an answer or starts a program."""

import io
import os
import subprocess
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from steelyard.domain.errors import UsageError

_FIXED_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.excludesFile": os.devnull,
    "core.attributesFile": os.devnull,
    "core.untrackedCache": "false",
    "core.safecrlf": "false",
    "core.bare": "false",
}
_FIXED_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    # A partial clone would fetch what it lacks, with a command from its own configuration.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "LC_ALL": "C",
}


class GitError(UsageError):
    """Git is missing, or refused."""


class Git:
    """Use plumbing commands only: they ignore external diffs, textconv and pagers."""

    def __init__(self, root: Path, environment: Mapping[str, str], index: str | None = None):
        self.root = root
        self._environment = {
            **_FIXED_ENVIRONMENT,
            **{name: environment[name] for name in ("PATH", "SYSTEMROOT") if name in environment},
            **({"GIT_INDEX_FILE": index} if index else {}),
            # Said outright, so that core.worktree cannot point outside the tree.
            "GIT_DIR": str(root / ".git"),
            "GIT_WORK_TREE": str(root),
        }

    def run(self, *arguments: str, given: bytes = b"") -> bytes:
        done = self._start(arguments, self._overrides, given)
        if done.returncode:
            raise GitError(f"git {arguments[0]} failed in {self.root}: {_complaint(done)}")
        return done.stdout

    def records(self, *arguments: str, given: bytes = b"") -> list[str]:
        """The output of a command that was given -z."""
        return os.fsdecode(self.run(*arguments, given=given)).split("\0")[:-1]

    def answer(self, *arguments: str) -> str | None:
        """One line of output, or None if git says no."""
        done = self._start(arguments, self._overrides)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def commit(self, revision: str) -> str | None:
        return self.answer("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^0")

    @cached_property
    def head(self) -> str | None:
        """None in a repository with no commit."""
        return self.commit("HEAD")

    def blobs(self, ids: Iterable[str], limit: int) -> dict[str, bytes]:
        """The contents of those objects that exist and have at most `limit` bytes."""
        asked = "".join(f"{blob}\n" for blob in set(ids)).encode()
        if not asked:
            return {}
        sizes = map(bytes.split, self.run("cat-file", "--batch-check", given=asked).splitlines())
        small = [row[0] for row in sizes if row[1] == b"blob" and int(row[2]) <= limit]
        stream = io.BytesIO(self.run("cat-file", "--batch", given=b"\n".join(small)))
        contents = {}
        while header := stream.readline().split():
            contents[header[0].decode()] = stream.read(int(header[2]))
            stream.read(1)
        return contents

    @cached_property
    def configuration(self) -> dict[str, str]:
        """The repository's own settings."""
        done = self._start(("config", "-z", "--list"), _FIXED_SETTINGS)
        entries = (entry.partition("\n") for entry in os.fsdecode(done.stdout).split("\0"))
        return {key: value for key, _, value in entries}

    @cached_property
    def _overrides(self) -> dict[str, str]:
        filters = {key.rpartition(".")[0] for key in self.configuration if key[:7] == "filter."}
        switched_off = {"clean": "", "smudge": "", "process": "", "required": "false"}
        return _FIXED_SETTINGS | {
            f"{name}.{key}": value for name in filters for key, value in switched_off.items()
        }

    def _start(
        self, arguments: tuple[str, ...], settings: Mapping[str, str], given: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        environment = self._environment | {"GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        try:
            return subprocess.run(
                ["git", *arguments],
                cwd=self.root,
                env=environment,
                input=given,
                capture_output=True,
                check=False,
            )
        except FileNotFoundError as error:
            raise GitError(f"{self.root} is a git repository, but git is not on PATH.") from error


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
