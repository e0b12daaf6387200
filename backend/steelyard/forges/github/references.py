"""The ways in which people name a pull request."""

import re

from steelyard.domain.errors import UsageError
from steelyard.domain.pulls import PullReference

PROJECT = r"(?P<project>[A-Za-z0-9][\w-]{0,99}/(?!\.\.?(?:[/#]|$))[\w.-]{1,100})"
_NUMBER = r"(?P<number>[1-9]\d{0,9})"
_SHORT = re.compile(rf"{PROJECT}#{_NUMBER}", re.ASCII)
_ADDRESS = re.compile(
    rf"(?:https?://)?(?:www\.)?(?P<host>[\w.-]+)(?::\d+)?/{PROJECT}/pull/{_NUMBER}(?:[/?#.]\S*)?",
    re.ASCII,
)


def parse_reference(text: str) -> PullReference:
    match = _SHORT.fullmatch(text.strip()) or _ADDRESS.fullmatch(text.strip())
    if match is None:
        # The text is not repeated: an address may hold a token.
        raise UsageError(
            "A pull request is named as OWNER/REPO#N or https://HOST/OWNER/REPO/pull/N."
        )
    return PullReference.model_validate(match.groupdict())


def is_project(text: str) -> bool:
    return bool(re.fullmatch(PROJECT, text, re.ASCII))
