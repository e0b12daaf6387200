"""The files that a review reads without reviewing them: guidelines and tools' settings."""

from collections.abc import Iterable

from steelyard.domain.guidance import is_guidance

_TOOL_SETTINGS = frozenset(
    {"pyproject.toml", "ruff.toml", ".ruff.toml", "package.json", "tsconfig.json", "go.mod"}
)


def support_paths(reviewed: Iterable[str], tree_paths: Iterable[str]) -> list[str]:
    """Guidance, and the settings in every folder above a reviewed file."""
    folders = {""}
    for path in reviewed:
        while (path := path.rpartition("/")[0]) not in folders:
            folders.add(path)
    return sorted(path for path in tree_paths if is_guidance(path) or _is_setting(path, folders))


def _is_setting(path: str, folders: set[str]) -> bool:
    folder, _, name = path.rpartition("/")
    return name in _TOOL_SETTINGS and folder in folders
