"""Folder access stays under the roots that `steelyard serve` was given."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from steelyard.domain.errors import ForbiddenError, NotFoundError


def is_served(roots: Sequence[Path], path: Path) -> bool:
    real = Path(os.path.realpath(path))
    return any(real.is_relative_to(root) for root in roots)


def served_folder(roots: Sequence[Path], path: str) -> Path:
    """A relative path counts from the first root. Nothing is told of what lies outside."""
    if "\0" in path or not is_served(roots, roots[0] / path):
        raise _outside(path)
    folder = os.path.realpath(roots[0] / path)
    if not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises for a name too long
        raise NotFoundError(f"{path} is not a folder on the server.")
    return Path(folder)


def require_served(roots: Sequence[Path], tree: Path | None, paths: Iterable[str]) -> None:
    """A root may be only part of a repository, so each file is asked about."""
    if tree and not all(is_served(roots, tree / path) for path in paths):
        raise _outside(str(tree))


def _outside(path: str) -> ForbiddenError:
    return ForbiddenError(
        f"{path} is outside the folders that this server was started with: "
        "`steelyard serve FOLDER…`."
    )
