"""A run's code, diffs and test output, as they may be stored, reported or shown to a model."""

import re
import threading
from functools import lru_cache

from steelyard.fixing.tasks import Edit
from steelyard.providers.masking import PLACEHOLDER, SecretMask
from steelyard.syntax.secrets import MASK
from steelyard.workspace.patches import CONTEXT, patch_for

_PLACEHOLDERS = re.compile(rf"{PLACEHOLDER}(_\d+_)?")
_TAIL_CHARACTERS = 4_000
# Enough to hold the whole of a key whose last lines are in the tail.
_SCANNED_CHARACTERS = 50_000


class Masker:
    """A secret that it has met once is hidden wherever it stands afterwards."""

    def __init__(self) -> None:
        self._mask = SecretMask(reversible=False)
        self._lock = threading.Lock()
        # Many edits start from the same text.
        self._hide_code = lru_cache(maxsize=64)(self.hide)

    def hide(self, text: str) -> str:
        with self._lock:
            return _PLACEHOLDERS.sub(MASK, self._mask.hide(text))

    def tail_of(self, output: str) -> str:
        return self.hide(output[-_SCANNED_CHARACTERS:])[-_TAIL_CHARACTERS:].strip()

    def diff(self, path: str, before: str, after: str, context: int = CONTEXT) -> str:
        """Whole files are masked, since an excerpt may cut a key off from what marks it as one."""
        sides = self._hide_code(before).encode(), self._hide_code(after).encode()
        return patch_for(path, *sides, context=context).decode()

    def diff_of(self, edit: Edit, context: int = CONTEXT) -> str:
        return self.diff(edit.path, edit.before, edit.after, context)
