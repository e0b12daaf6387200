"""Passwords in the rows that a program seeds its accounts with."""

import re
from collections.abc import Iterator

from steelyard.syntax.secrets.secret import Evidence, Secret, is_reference

_LIST = re.compile(r"(?i)(?:users|accounts|credentials) = [\[(]([^\[\]]{10,4000})")
_PAIR = re.compile(r"""\(["'][\w.@-]{1,60}["'], (?:[\w.]{1,60}\()?["']([^"'\n]{3,100})["']\)""")
_INSERT = re.compile(r"(?i)insert into \S{1,80} ?\(([^()]{1,400})\)\s{0,80}values\s{0,80}\(")
_VALUE = re.compile(r"\s*(?:'([^'\n]*)'|[^,()']*)\s*[,)]")


def seeded_secrets(text: str) -> Iterator[Secret]:
    if "passw" not in text and "PASSW" not in text:
        return
    for found in (*_listed(text), *_inserted(text)):
        if found[1] and not is_reference(found[1]):
            yield Secret(*found.span(1), "password of an account", Evidence.NAMED)


def _listed(text: str) -> Iterator[re.Match[str]]:
    """Pairs count only if the text goes on to unpack them as a name and a password."""
    if re.search(r", ?password\)? in ", text):
        for rows in _LIST.finditer(text):
            yield from _PAIR.finditer(text, *rows.span(1))


def _inserted(text: str) -> Iterator[re.Match[str]]:
    for insert in _INSERT.finditer(text) if "INTO " in text or "insert into" in text else ():
        end = insert.end()
        for column in insert[1].split(","):
            if (value := _VALUE.match(text, end, end + 500)) is None:
                break
            end = value.end()
            if column.strip(' \n`"').lower() in {"password", "passwd"}:
                yield value
