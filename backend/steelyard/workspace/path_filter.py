"""Which paths are left out of a review before they are read."""

import re
from collections.abc import Collection, Iterator, Mapping

from steelyard.domain.path_kinds import PathKind, kind_of
from steelyard.domain.settings.review import ReviewSettings
from steelyard.domain.sources import SkippedFile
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
_BESIDE_A_MANIFEST = dict.fromkeys(("vendor", "vendored", "venv"), "dependencies") | dict.fromkeys(
    ("build", "_build", "dist", "out", "target"), "build output"
)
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
    ):
        """`ignore_files` holds the content of each `.steelyardignore`, by its path."""
        self._skip_tests = settings.skip_tests
        self._include = compile_patterns(settings.include, "review.include")
        self._exclude = compile_patterns(settings.exclude, "review.exclude")
        self._tree_paths = tree_paths
        self._ignored = IgnoreFiles()
        for path, content in (ignore_files or {}).items():
            self._ignored.add(path, content)
        self._folder_reasons: dict[str, str | None] = {}

    def skip(self, path: str, below: str = "") -> SkippedFile | None:
        """Why the file is left out, if it is. A folder left out whole stands for its files.

        `below` is a folder that was asked for by name, so its own name is not held against it.
        """
        ignored = self._ignored.ignores(path)
        if ignored is not False:
            for folder in _folders_of(path, len(below)):
                if reason := self._folder_reason(folder):
                    return SkippedFile(path=printable_path(folder), reason=reason)
        if ignored and not (below and self._ignored.ignores(below)):
            return SkippedFile(path=printable_path(path), reason=f"in {IGNORE_FILE}")
        reason = self._chosen_reason(path) or (None if ignored is False else _name_reason(path))
        return SkippedFile(path=printable_path(path), reason=reason) if reason else None

    def _chosen_reason(self, path: str) -> str | None:
        if self._exclude.match_file(path):
            return "excluded"
        if self._include and not self._include.match_file(path):
            return "not included"
        if self._skip_tests and kind_of(path) is PathKind.TEST:
            return "a test"
        return None

    def _folder_reason(self, folder: str) -> str | None:
        if folder not in self._folder_reasons:
            self._folder_reasons[folder] = self._judge_folder(folder)
        return self._folder_reasons[folder]

    def _judge_folder(self, folder: str) -> str | None:
        parent, slash, name = folder[:-1].rpartition("/")
        if name in DEPENDENCY_FOLDERS or f"{folder}pyvenv.cfg" in self._tree_paths:
            return "dependencies"
        if name in OUTPUT_FOLDERS or name.endswith(".egg-info"):
            return "build output"
        if parent and not any(f"{parent}{slash}{file}" in self._tree_paths for file in _MANIFESTS):
            return None
        return None if f"{folder}__init__.py" in self._tree_paths else _BESIDE_A_MANIFEST.get(name)


def _folders_of(path: str, start: int) -> Iterator[str]:
    while start := path.find("/", start) + 1:
        yield path[:start]


def _name_reason(path: str) -> str | None:
    name = path.rpartition("/")[2].lower()
    if _LOCK_FILE.fullmatch(name):
        return "a lock file"
    return "build output" if _BUILT_FILE.fullmatch(name) else None
