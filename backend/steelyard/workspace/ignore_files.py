"""Patterns in `.gitignore` syntax, from files at any depth of a tree."""

import os
from collections.abc import Iterable

from pathspec import GitIgnoreSpec

from steelyard.domain.errors import UsageError


def compile_patterns(patterns: Iterable[str], source: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns)
    except ValueError as error:
        raise UsageError(f"{source}: {error}") from error


class IgnoreFiles:
    def __init__(self) -> None:
        self._by_folder: dict[str, GitIgnoreSpec] = {}

    def add(self, path: str, content: bytes) -> None:
        # Patterns are matched against file names, so they are decoded as file names are.
        lines = os.fsdecode(content).removeprefix("\ufeff").splitlines()
        folder = path[: path.rfind("/") + 1]
        self._by_folder[folder] = GitIgnoreSpec.from_lines(filter(_is_pattern, lines))

    def ignores(self, path: str) -> bool | None:
        """True if ignored, False if taken back with "!", None if no pattern speaks of it.

        A folder's path ends with a slash. The deepest file that has a say decides.
        """
        end = len(path) - 1
        while self._by_folder and end >= 0:
            end = path.rfind("/", 0, end)
            spec = self._by_folder.get(path[: end + 1])
            if spec and (verdict := spec.check_file(path[end + 1 :]).include) is not None:
                return verdict
        return None


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed line, where pathspec raises."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True
