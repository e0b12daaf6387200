"""A scratch copy of a tree, in which fixes are tried while the tree itself stays untouched."""

import contextlib
import glob
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from steelyard.domain.errors import SteelyardError
from steelyard.domain.settings import Settings
from steelyard.workspace.tree_copy import TreeCopy


class Scratch:
    def __init__(self, original: Path, folder: Path, check: Callable[[], None]):
        self.original = original
        self.folder = folder  # room for whatever a run of the tests leaves
        self.root = folder / "tree" / (original.name or "root")
        self.copy = TreeCopy(original, self.root, check)

    def reset(self, contents: Mapping[str, bytes]) -> None:
        """The tree with these files in it, and with nothing that an earlier command left."""
        self.copy.restore()
        for path, content in contents.items():
            file = self.root / path
            if not file.parent.resolve().is_relative_to(self.root):
                raise SteelyardError(f"The folder of {path} has become a link.")
            file.parent.mkdir(parents=True, exist_ok=True)
            mode = file.stat().st_mode if file.exists() else 0o644
            # Unlinked first, since it may be read-only, or have become a link.
            file.unlink(missing_ok=True)
            file.write_bytes(content)
            file.chmod(mode)
            # Python's cache misses a change of the same size within the same second.
            for cached in file.parent.glob(f"__pycache__/{glob.escape(file.stem)}.*.pyc"):
                cached.unlink()
            _mark_unread(file)

    def was_read(self, path: str) -> bool:
        """Whether anything read the file since it was written. True if the disk cannot tell."""
        probe = self.folder / "probe"
        probe.write_bytes(b"x")
        _mark_unread(probe)
        probe.read_bytes()
        file = self.root / path
        return not (probe.stat().st_atime and file.exists() and not file.stat().st_atime)


def _mark_unread(file: Path) -> None:
    os.utime(file, ns=(0, file.stat().st_mtime_ns))


@contextlib.contextmanager
def scratch_copy(
    original: Path, settings: Settings, check: Callable[[], None]
) -> Iterator[Scratch]:
    home = (settings.folders.cache / "scratch").resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    _remove_abandoned(home)
    with (
        tempfile.TemporaryDirectory(dir=home, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder, "lock"), thread_local=False),
    ):
        scratch = Scratch(original.resolve(), Path(folder), check)
        scratch.root.parent.mkdir()
        ours = [home, *(place.resolve() for _, place in settings.folders)]
        scratch.copy.make(settings.fix.max_copy_megabytes, ours)
        _link_neighbours(scratch)
        yield scratch


def _link_neighbours(scratch: Scratch) -> None:
    """Keeps paths such as ../shared-library and ../venv working."""
    with contextlib.suppress(PermissionError):
        for neighbour in scratch.original.parent.iterdir():
            if neighbour.name not in (scratch.root.name, ".git"):
                (scratch.root.parent / neighbour.name).symlink_to(neighbour)


def _remove_abandoned(home: Path) -> None:
    """The copies of runs that were killed."""
    for tree in home.glob("*/tree"):
        with (
            contextlib.suppress(Timeout, FileNotFoundError),
            FileLock(tree.parent / "lock", timeout=0),
            # Its clean-up copes with the read-only folders that tests leave.
            tempfile.TemporaryDirectory(dir=home, ignore_cleanup_errors=True) as bin_,
        ):
            tree.parent.rename(Path(bin_, "abandoned"))
