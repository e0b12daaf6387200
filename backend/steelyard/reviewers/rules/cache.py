"""What the rules found before, on local disk, under a hash of all that it depends on."""

import hashlib
import marshal
import os
import sys
import threading
import time
import zlib
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import steelyard
from steelyard.domain.settings import Settings
from steelyard.syntax.ruff_process import ruff_program

_SWEEP_SECONDS = 3600


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr((_rules_version(), parts)).encode()).hexdigest()


class RuleCache:
    """A cache that cannot be read or written only makes a review slower."""

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.folders.cache / "rules"
        self._lifetime = settings.store.retention_seconds
        self._oldest = time.time() - self._lifetime

    def get(self, key: str) -> Any:
        path = self._folder / key
        with suppress(OSError, zlib.error):
            if path.stat().st_mtime >= self._oldest:
                # The checksum in the compressed form catches a damaged entry.
                return marshal.loads(zlib.decompress(path.read_bytes()))
        return None

    def put(self, key: str, value: object) -> None:
        draft = self._folder / f"{key}.{os.getpid()}.{threading.get_ident()}"
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(zlib.compress(marshal.dumps(value), 1))  # type: ignore[arg-type]
            draft.replace(self._folder / key)

    def sweep(self) -> None:
        """Deletes what has expired, unless that was done lately."""
        marker = self._folder / "swept"
        due = time.time() - min(_SWEEP_SECONDS, self._lifetime)
        with suppress(OSError):
            if marker.exists() and marker.stat().st_mtime > due:
                return
            marker.touch()
            for entry in self._folder.iterdir():
                with suppress(FileNotFoundError):
                    if entry.stat().st_mtime < self._oldest:
                        entry.unlink()


@cache
def _rules_version() -> str:
    """Changes with any rule or parser, so that nobody has to remember to bump it."""
    package = Path(steelyard.__file__).parent
    digest = hashlib.sha256(sys.version.encode())
    for folder in ("domain", "syntax", "reviewers/rules"):
        for path in sorted((package / folder).rglob("*.*")):
            if path.suffix != ".pyc" and path.is_file():
                digest.update(path.read_bytes())
    grammars = find_spec("tree_sitter_language_pack")
    for program in (ruff_program(), Path(grammars.origin or "" if grammars else "")):
        status = program.stat()
        digest.update(f"{status.st_size} {status.st_mtime}".encode())
    return digest.hexdigest()
