"""Copies a tree as it is, ignored folders included, so that nothing in it leads back."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from steelyard.domain.errors import TooLargeError
from steelyard.domain.settings.fix import FixSettings

# Tests need these and leave them as they are, so their files are shared by hard links.
_INSTALLED = re.compile(r"/(node_modules/(\.pnpm|[^./][^/]*)|site-packages/[^/]+|\.git/objects)/")
# An installer reads these to learn where to write, and a script to find its interpreter.
_POINTER = re.compile(r"/(bin/[^/]+|site-packages/([^/]+\.(pth|egg-link)|__editable__[^/]+))$")
_CACHE = re.compile(r"/(__pycache__|node_modules/\.(cache|vite|vitest))$")
_LARGEST_COPIED = 50_000_000
_BLOCK_BYTES = 4_096
_LARGEST_POINTER = 100_000


def repoint(text: str, original: Path, copy: Path) -> str:
    """The text, with each mention of the original tree turned into one of the copy."""
    mention = rf"(?<![\w./-]){re.escape(str(original))}(?![\w.-])"
    return re.sub(mention, lambda _: str(copy), text)


class TreeCopier:
    def __init__(
        self, original: Path, copy: Path, settings: FixSettings, leave_out: Collection[Path]
    ):
        self._original, self._copy = original, copy
        # In a sandbox nothing may be written through to the original.
        self._share = not settings.sandbox
        self._most_megabytes, self._copied_bytes = settings.max_copy_megabytes, 0
        self._left_out = set(map(str, leave_out))

    def run(self, check: Callable[[], None]) -> None:
        """`check` is called now and then, and may raise to stop it."""
        pending = [("", False)]
        while pending:
            check()
            folder, in_venv = pending.pop()
            Path(f"{self._copy}{folder}").mkdir()
            for entry in self._entries(folder):
                path = f"{folder}/{entry.name}"
                if not entry.is_dir(follow_symlinks=False):
                    # What the user may not read, or a build has just removed, tests cannot need.
                    with contextlib.suppress(PermissionError, FileNotFoundError):
                        self._place(entry, path, in_venv=in_venv)
                elif in_venv or Path(entry, "pyvenv.cfg").is_file():
                    pending.append((path, True))
                elif not (_CACHE.search(path) or Path(entry, "CACHEDIR.TAG").is_file()):
                    pending.append((path, False))

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            entries = os.scandir(f"{self._original}{folder}")
        except (PermissionError, FileNotFoundError):
            return []
        return [entry for entry in entries if entry.path not in self._left_out]

    def _place(self, entry: os.DirEntry[str], path: str, *, in_venv: bool) -> None:
        target = Path(f"{self._copy}{path}")
        if entry.is_symlink():
            target.symlink_to(repoint(str(Path(entry).readlink()), self._original, self._copy))
            return
        if not entry.is_file() or (entry.name == ".git" and self._leads_out(Path(entry))):
            return
        size = entry.stat().st_size
        if in_venv and size < _LARGEST_POINTER and _POINTER.search(path):
            text = repoint(os.fsdecode(Path(entry).read_bytes()), self._original, self._copy)
            target.write_bytes(os.fsencode(text))
            shutil.copymode(entry, target)
        elif self._share and (size > _LARGEST_COPIED or _INSTALLED.search(path)):
            self._share_file(Path(entry), target, size)
        else:
            self._copy_file(Path(entry), target, size)

    def _share_file(self, source: Path, target: Path, size: int) -> None:
        try:
            target.hardlink_to(source)
        except OSError:  # another file system, or one with no hard links
            if size > _LARGEST_COPIED:
                target.symlink_to(source)
            else:
                self._copy_file(source, target, size)

    def _copy_file(self, source: Path, target: Path, size: int) -> None:
        self._copied_bytes += max(size, _BLOCK_BYTES)
        if self._copied_bytes > self._most_megabytes * 1_000_000:
            raise TooLargeError(
                f"A copy of {self._original} for its tests would take over "
                f"{self._most_megabytes:,} MB. Raise fix.max_copy_megabytes, or give --no-tests."
            )
        shutil.copy2(source, target)

    def _leads_out(self, git_file: Path) -> bool:
        """Through a worktree's .git file, git in the copy would change the user's own index."""
        place = Path(os.fsdecode(git_file.read_bytes()).removeprefix("gitdir:").strip())
        inside = (git_file.parent / place).resolve().is_relative_to(self._original)
        return place.is_absolute() or not inside
