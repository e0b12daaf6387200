"""Gathers a tree's files for one snapshot, and accounts for each that it leaves out."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePosixPath

from steelyard.domain.settings import Settings
from steelyard.domain.sources import Origin, SkippedFile, Snapshot, SourceFile
from steelyard.workspace.encoding import EncodingError, decode
from steelyard.workspace.ignore_files import IgnoreFiles
from steelyard.workspace.importers import possible_importers
from steelyard.workspace.path_filter import IGNORE_FILE, PathFilter
from steelyard.workspace.repository import is_git_root, repo_name
from steelyard.workspace.source_files import is_text, printable_path, read_source, unread
from steelyard.workspace.support import support_paths
from steelyard.workspace.tree import SUBMODULE, NotAFileError, Tree


class Selection:
    def __init__(self, tree: Tree, settings: Settings, tree_paths: frozenset[str] | None):
        self.tree = tree
        self.files: dict[str, SourceFile] = {}
        self.skipped: dict[str, SkippedFile] = {}
        self._settings = settings
        self._limit = settings.review.max_file_bytes
        self._tree_paths = tree_paths
        self._importers: list[str] = []

    def wants(self, path: str, below: str = "") -> bool:
        if skipped := self._filter.skip(path, below):
            self.keep(skipped)
        return skipped is None

    def read(
        self, path: str, *, named: bool = False, language: str | None = None
    ) -> SourceFile | SkippedFile | None:
        """None if the file is gone."""
        if path.endswith("/"):
            nested = is_git_root(self.tree.root / path)
            reason = SUBMODULE if nested else "a folder that cannot be read"
            return SkippedFile(path=printable_path(path), reason=reason, missed=not nested)
        try:
            data = self.tree.read(path, self._limit)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except NotAFileError as error:
            return SkippedFile(path=printable_path(path), reason=str(error), missed=named)
        except OSError as error:
            return unread(path, f"cannot be read: {error.strerror}", named=named)
        return read_source(path, data, self._settings, named=named, language=language)

    def keep(self, file: SourceFile | SkippedFile | None) -> None:
        if isinstance(file, SourceFile):
            self.files[file.path] = file
            self.skipped.pop(file.path, None)
        elif file is not None:
            self.skipped[file.path] = file

    def forget(self, deleted: Iterable[str]) -> None:
        """The index still lists a file that was deleted without git."""
        if self._tree_paths:
            self._tree_paths = self._tree_paths.difference(deleted)

    def find_importers(self) -> None:
        """Call it once the files are chosen."""
        possible = list(possible_importers(self.tree, self._tree_paths, self.files))
        # They travel with the review, perhaps to a team's server.
        if self._tree_paths is None:
            possible = self._not_ignored(possible)
        self._importers = [path for path in possible if not self._filter.keeps_back(path)]

    def _not_ignored(self, paths: list[str]) -> list[str]:
        """In a tree that was not listed, the ignore files above them have yet to be read."""
        folders = {folder for path in paths for folder in PurePosixPath(path).parents}

        def contents(name: str) -> dict[str, bytes]:
            places = (str(folder / name) for folder in folders)
            return {place: self.tree.read_if_present(place) or b"" for place in places}

        ours, gits = PathFilter(self._settings.review, contents(IGNORE_FILE)), IgnoreFiles()
        for place, content in contents(".gitignore").items():
            gits.add(place, content)
        return [path for path in paths if not (ours.keeps_back(path) or gits.ignores(path))]

    def snapshot(self, origin: Origin, title: str, renames: dict[str, str]) -> Snapshot:
        known = self._tree_paths
        settings = support_paths(self.files, known or self.tree.around(self.files))
        support = dict(self._texts([*settings, *self._importers]))
        return Snapshot(
            repo=repo_name(self.tree.root, self._settings),
            origin=origin,
            title=printable_path(title),
            root=self.tree.root,
            files=[file for _, file in sorted(self.files.items())],
            skipped=[file for _, file in sorted(self.skipped.items())],
            support=support,
            tree_paths=None if known is None else frozenset(filter(is_text, known)),
            renames={new: old for new, old in renames.items() if is_text(new + old)},
        )

    @cached_property
    def _filter(self) -> PathFilter:
        paths = self._tree_paths or frozenset()
        names = {IGNORE_FILE, *(path for path in paths if path.endswith(f"/{IGNORE_FILE}"))}
        contents = {name: self.tree.read_if_present(name) or b"" for name in names}
        untracked = self.tree.untracked if self.tree.git else paths
        return PathFilter(self._settings.review, contents, paths, untracked)

    def _texts(self, paths: Iterable[str]) -> Iterable[tuple[str, str]]:
        for path in filter(is_text, paths):
            # A link counts only if it leads to another of the repository's own files.
            target = os.path.relpath(os.path.realpath(self.tree.root / path), self.tree.root)
            data = self.tree.read_if_present(target if target in (self._tree_paths or ()) else path)
            try:
                if data is not None:
                    yield path, decode(data)
            except EncodingError as error:
                # Without its file, a team's specialist would silently take no part.
                missed = path.startswith(".steelyard/")
                self.keep(SkippedFile(path=path, reason=str(error), missed=missed))
