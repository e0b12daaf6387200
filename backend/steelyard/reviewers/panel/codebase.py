"""The code as models may see it: without key files, and with every secret masked."""

from functools import cached_property

from steelyard.domain.path_kinds import PathKind, kind_of
from steelyard.domain.sources import Snapshot, SourceFile, Symbol
from steelyard.providers.masking import SecretMask
from steelyard.reviewers.panel.specialists import FileKind
from steelyard.syntax.imports import import_graph
from steelyard.syntax.secrets import is_key_file
from steelyard.syntax.symbols import symbols_of

_NOT_CODE = {None, "markdown", "rst", "json", "yaml", "toml", "ini", "xml", "csv", "properties"}


class Codebase:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._symbols: dict[str, list[Symbol]] = {}
        self.withheld = sorted(file.path for file in snapshot.files if is_key_file(file.path))
        # Unnumbered placeholders, so that a new secret in one file changes no other's prompt.
        self._mask = SecretMask(reversible=False)
        for file in snapshot.files:
            self._mask.learn(file.text)
        self.files = {
            file.path: self._masked(file) for file in snapshot.files if not is_key_file(file.path)
        }

    def hide(self, text: str) -> str:
        return self._mask.hide(text)

    @cached_property
    def imports(self) -> dict[str, set[str]]:
        graph = import_graph(self._snapshot)
        return {path: graph.get(path, set()) for path in self.files}

    def symbols(self, path: str) -> list[Symbol]:
        if path not in self._symbols:
            self._symbols[path] = symbols_of(self.files[path])
        return self._symbols[path]

    def kind(self, path: str) -> FileKind:
        file = self.files[path]
        if file.language in _NOT_CODE:
            return "other"
        return "source" if kind_of(path) is PathKind.SOURCE else "tests"

    def _masked(self, file: SourceFile) -> SourceFile:
        text = self.hide(file.text)
        return file if text == file.text else SourceFile(**file.model_dump() | {"text": text})
