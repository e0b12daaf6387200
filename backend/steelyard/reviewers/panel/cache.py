"""Models' raw answers on local disk, by exact prompt and model. Only successes are saved."""

import hashlib
import logging
import time
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from pydantic import BaseModel, ValidationError

from steelyard.domain.settings import Settings
from steelyard.providers.messages import Prompt
from steelyard.providers.model import with_answer_format
from steelyard.providers.replies import AnswerT
from steelyard.providers.targets import Target

_log = logging.getLogger(__name__)
_SWEEP_SECONDS = 3600


def key_of(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def answer_key(target: Target, prompt: Prompt, answer: type[BaseModel]) -> str:
    prompt = with_answer_format(prompt, answer)
    return key_of(target.identity, prompt.system, *(message.text for message in prompt.messages))


class AnswerCache:
    def __init__(self, settings: Settings) -> None:
        self._folder = settings.folders.cache / "answers"
        self._enabled = settings.models.cache
        self._lifetime = settings.store.retention_seconds

    def load(self, key: str, answer: type[AnswerT]) -> AnswerT | None:
        path = self._folder / key
        try:
            usable = self._enabled and _age(path) < self._lifetime
            return answer.model_validate_json(path.read_bytes()) if usable else None
        except (OSError, ValidationError):
            return None

    def save(self, key: str, answer: BaseModel) -> None:
        if not self._enabled:
            return
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=self._folder, delete=False) as draft:
                draft.write(answer.model_dump_json().encode())
            Path(draft.name).replace(self._folder / key)
        except OSError as error:
            # The answer is paid for, and a full disk must not lose it for this review too.
            _log.warning("A model's answer could not be cached: %s", error)

    def sweep(self) -> None:
        """Deletes what has expired. Answers quote code, so they go when stored source does."""
        mark = self._folder / "swept"
        with suppress(OSError):  # another review may be sweeping too
            if mark.exists() and _age(mark) < min(_SWEEP_SECONDS, self._lifetime):
                return
            mark.touch()
            for path in self._folder.iterdir():
                if _age(path) >= self._lifetime:
                    path.unlink()


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime
