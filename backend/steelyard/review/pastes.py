"""Pasted code, whose language each interface has its own way to name."""

from steelyard.domain.errors import UsageError
from steelyard.domain.settings import Settings
from steelyard.domain.sources import Snapshot
from steelyard.syntax.languages import guess_language
from steelyard.workspace.snapshots import SentText, from_texts
from steelyard.workspace.source_files import is_text


class NoLanguageError(UsageError):
    """The caller has to say what the language is."""


def from_paste(
    text: str, language: str | None, settings: Settings, *, repo: str | None, remedy: str
) -> Snapshot:
    """`remedy` says how to name the language. An empty or broken text has its own message."""
    if not language and text.strip() and is_text(text) and not (language := guess_language(text)):
        raise NoLanguageError(f"The code's language cannot be told from its text. {remedy}")
    return from_texts([SentText(text, language=language)], settings, repo=repo)
