"""The files of one language, and which of them a name may lead to."""

import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from steelyard.syntax.flow.model import Model
from steelyard.syntax.flow.prose import without_prose
from steelyard.syntax.flow.values import HOLE
from steelyard.syntax.parsing import ParsedFile

_ADDRESS_PART = re.compile(r"<(?:(\w+):)?(\w+)>((?:\\d|\[0-9\])[+{\d,}]*\))?")


class Project:
    def __init__(self, model: Model, files: Iterable[ParsedFile]) -> None:
        self.model = model
        self.files = {file.path: file for file in files}
        self._mentions: dict[str, bool] = {}
        self._code: dict[str, str] = {}

    def mentions(self, pattern: str) -> bool:
        """Whether a regular expression is found in the code of any file."""
        if pattern not in self._mentions:
            self._mentions[pattern] = any(self.file_mentions(path, pattern) for path in self.files)
        return self._mentions[pattern]

    def file_mentions(self, path: str, pattern: str) -> bool:
        key = f"{path}\0{pattern}"
        if key not in self._mentions:
            search = re.compile(pattern).search
            is_written = search(self.files[path].file.text)
            self._mentions[key] = bool(is_written and search(self.code_of(path)))
        return self._mentions[key]

    def code_of(self, path: str) -> str:
        if path not in self._code:
            self._code[path] = without_prose(self.files[path].source, self.model.family)
        return self._code[path]

    def modules_of(self, name: str, importer: str) -> Iterator[tuple[str, list[str]]]:
        """The files that an imported name lies in, each with the rest of the name."""
        parts = name.split(".")
        for cut in range(len(parts), 0, -1):
            module = ".".join(parts[:cut])
            if HOLE in module:
                wanted = module.replace(HOLE, "*")
                known = [key for key in self._modules if fnmatchcase(key, wanted)]
                known = known if module[0] != HOLE else []
            else:
                known = [module] if module in self._modules else []
            for key in known:
                yield _nearest(self._modules[key], importer), parts[cut:]
            if known:
                return

    def imported_whole(self, path: str) -> list[str]:
        """The modules from which a Python file imports every name."""
        if not self.file_mentions(path, r" import \*"):
            return []
        return re.findall(r"from ([\w.]*\w) import \*", self.code_of(path))

    def defining(self, function: str) -> list[str]:
        """The files that seem to define a function of this name."""
        return list(self._definitions.get(function, ()))

    @cached_property
    def numeric_parameters(self) -> set[str]:
        """The names that Django's tables of addresses only ever fill with numbers."""
        tables = (file.file.text for path, file in self.files.items() if path.endswith("urls.py"))
        parts = {
            (name, kind in ("int", "uuid") or bool(digits))
            for text in tables
            for kind, name, digits in _ADDRESS_PART.findall(text)
        }
        return {name for name, _ in parts if (name, False) not in parts}

    @cached_property
    def _modules(self) -> dict[str, list[str]]:
        modules: dict[str, list[str]] = {}
        for path in self.files:
            for name in self._python_names(path) if path.endswith(".py") else _script_names(path):
                modules.setdefault(name, []).append(path)
        return modules

    def _python_names(self, path: str) -> Iterator[str]:
        """Any folder may be on the import path, but none hides the standard library."""
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        yield "/" + ".".join(parts)
        for start, first in enumerate(parts):
            in_package = "/".join([*parts[:start], "__init__.py"]) in self.files
            alone = start == len(parts) - 1
            if first not in sys.stdlib_module_names and not (in_package and alone and start > 1):
                yield ".".join(parts[start:])

    @cached_property
    def _definitions(self) -> dict[str, dict[str, None]]:
        pattern = re.compile(self.model.definition)
        found: dict[str, dict[str, None]] = {}
        for path, file in self.files.items():
            for name in pattern.findall(file.file.text):
                found.setdefault(name, {})[path] = None
        return found


def absolute_name(name: str, importer: str) -> str:
    """An imported name, made to start from the root with "/" if it was relative."""
    if not name.startswith("."):
        return name
    folder = posixpath.dirname(importer)
    if not importer.endswith(".py"):
        return posixpath.normpath(posixpath.join("/", folder, name))
    rest = name.lstrip(".")
    package = folder.split("/") if folder else []
    kept = max(0, len(package) - (len(name) - len(rest) - 1))
    return "/" + ".".join([*package[:kept], rest])


def _script_names(path: str) -> set[str]:
    stem = "/" + posixpath.splitext(path)[0]
    # TypeScript imports a file by the name that it will have once compiled.
    return {stem, f"{stem}.js", stem.removesuffix("/index")}


def _nearest(paths: list[str], importer: str) -> str:
    return max(paths, key=lambda path: (len(posixpath.commonprefix([path, importer])), -len(path)))
