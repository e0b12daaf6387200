"""Which paths are left out of a review before they are read."""

import re
from collections.abc import Collection, Iterator, Mapping

from steelyard.domain.errors import UsageError
from steelyard.domain.path_kinds import PathKind, kind_of
from steelyard.domain.settings.review import ReviewSettings
from steelyard.domain.sources import SkippedFile
from steelyard.workspace.build_folders import BuildFolders
from steelyard.workspace.ignore_files import IgnoreFiles, compile_patterns
from steelyard.workspace.source_files import printable_path

IGNORE_FILE = ".steelyardignore"
DEPENDENCY_FOLDERS = frozenset(
    {"node_modules", "bower_components", "site-packages", "__pypackages__", ".venv", ".yarn"}
    | {
        ".tox",
        ".nox",
        ".eggs",
        ".terraform",
        ".pnpm-store",
        "_vendor",
        "third_party",
        "third-party",
    }
)
OUTPUT_FOLDERS = frozenset(
    {"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", "htmlcov"}
    | {".next", ".nuxt", ".svelte-kit", ".gradle", ".parcel-cache", ".turbo", ".git", ".hg", ".svn"}
)
# Packages have these names too, so they count only where a build would put them.
_COPIED_INTO = ("vendor", "vendored", "venv")
_BUILT_INTO = ("build", "_build", "dist", "out", "target")
_MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.py", "pom.xml", "Cargo.toml", "Makefile"),
    *("build.gradle", "build.gradle.kts", "go.mod", "composer.json", "Gemfile"),
)
_LOCK_FILE = re.compile(
    r".+\.lock(b|file)?|.+[.-]lock\.(json|ya?ml|hcl)|npm-shrinkwrap\.json|go(\.work)?\.sum"
    r"|package\.resolved|pylock(\..+)?\.toml"
)
_BUILT_FILE = re.compile(r".+[.-]min\.(m?js|css)|.+\.(m?js|css|ts)\.map")


class PathFilter:
    def __init__(
        self,
        settings: ReviewSettings,
        ignore_files: Mapping[str, bytes] | None = None,
        tree_paths: Collection[str] = (),
        untracked: Collection[str] = (),
    ):
        """`ignore_files` holds the content of each `.steelyardignore`, by its path."""
        self._skip_tests = settings.skip_tests
        self._include = compile_patterns(settings.include, "review.include")
        self._exclude = compile_patterns(settings.exclude, "review.exclude")
        self._tree_paths = tree_paths
        self._build_folders = BuildFolders(tree_paths, untracked)
        self._ignored = IgnoreFiles()
        for path, content in (ignore_files or {}).items():
            # Passing over it would hand a model the files that it is there to keep back.
            if b"\0" in content:
                raise UsageError(
                    f"{printable_path(path)} is in UTF-16 or binary; save it as UTF-8."
                )
            self._ignored.add(path, content)

    def skip(self, path: str, below: str = "") -> SkippedFile | None:
        """Why the file is left out, if it is. A folder left out whole stands for its files.

        `below` is a folder that was asked for by name, so its own name is not held against it.
        """
        ignored = self._ignored.ignores(path)
        if ignored is not False:
            for folder in _folders_of(path, len(below)):
                if reason := self._folder_reason(folder, path):
                    return SkippedFile(path=printable_path(folder), reason=reason)
        if ignored and not (below and self._ignored.ignores(below)):
            return SkippedFile(path=printable_path(path), reason=f"in {IGNORE_FILE}")
        reason = self._chosen_reason(path) or (None if ignored is False else _name_reason(path))
        return SkippedFile(path=printable_path(path), reason=reason) if reason else None

    def keeps_back(self, path: str) -> bool:
        """Whether the user has ruled it out, rather than only not asked for it."""
        return bool(self._ignored.ignores(path) or self._exclude.match_file(path))

    def _chosen_reason(self, path: str) -> str | None:
        if self._exclude.match_file(path):
            return "excluded"
        if self._include and not self._include.match_file(path):
            return "not included"
        if self._skip_tests and kind_of(path) is PathKind.TEST:
            return "a test"
        return None

    def _folder_reason(self, folder: str, path: str) -> str | None:
        parent, slash, name = folder[:-1].rpartition("/")
        if name in DEPENDENCY_FOLDERS or f"{folder}pyvenv.cfg" in self._tree_paths:
            return "dependencies"
        if name in OUTPUT_FOLDERS or name.endswith(".egg-info"):
            return "build output"
        if name not in _COPIED_INTO + _BUILT_INTO or f"{folder}__init__.py" in self._tree_paths:
            return None
        if parent and not any(f"{parent}{slash}{file}" in self._tree_paths for file in _MANIFESTS):
            return None
        if name in _COPIED_INTO:
            return "dependencies"
        return "build output" if self._build_folders.is_output(folder, path) else None


def _folders_of(path: str, start: int) -> Iterator[str]:
    while start := path.find("/", start) + 1:
        yield path[:start]


def _name_reason(path: str) -> str | None:
    name = path.rpartition("/")[2].lower()
    if _LOCK_FILE.fullmatch(name):
        return "a lock file"
    return "build output" if _BUILT_FILE.fullmatch(name) else None
