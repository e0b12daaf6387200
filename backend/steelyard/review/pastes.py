"""Pasted code, whose language each interface has its own way to name."""

from steelyard.domain.errors import NoLanguageError
from steelyard.domain.settings import Settings
from steelyard.domain.sources import Snapshot
from steelyard.workspace.snapshots import SentText, from_texts


def from_paste(
    text: str, language: str | None, settings: Settings, *, repo: str | None, remedy: str
) -> Snapshot:
    """`remedy` says how to name the language."""
    try:
        return from_texts([SentText(text, language=language)], settings, repo=repo)
    except NoLanguageError as error:
        raise NoLanguageError(f"{error} {remedy}") from error
