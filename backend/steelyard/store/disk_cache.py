"""Results on local disk. They quote code, so they expire when stored source does."""

import time
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from steelyard.domain.settings import Settings

_SWEEP_SECONDS = 3600


class DiskCache:
    """A cache that cannot be read or written only makes a review slower."""

    def __init__(self, settings: Settings, name: str) -> None:
        self._folder = settings.folders.cache / name
        self._lifetime = settings.store.retention_seconds

    def read(self, key: str) -> bytes | None:
        path = self._folder / key
        with suppress(OSError):
            if _age(path) < self._lifetime:
                return path.read_bytes()
        return None

    def write(self, key: str, content: bytes) -> None:
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=self._folder, delete=False) as draft:
                draft.write(content)
            Path(draft.name).replace(self._folder / key)

    def sweep(self) -> None:
        """Deletes what has expired, unless that was done lately."""
        marker = self._folder / "swept"
        with suppress(OSError):
            if marker.exists() and _age(marker) < min(_SWEEP_SECONDS, self._lifetime):
                return
            marker.touch()
            for entry in self._folder.iterdir():
                with suppress(FileNotFoundError):
                    if _age(entry) >= self._lifetime:
                        entry.unlink()


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime
