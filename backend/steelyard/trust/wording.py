"""A finding's text as terms, so that two wordings of one problem can be compared."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

Vector = dict[str, float]

# Identifiers are split, because one reviewer writes `readLength` and another "read the length".
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_ENDING = re.compile(r"(?<=...)(ing|ed|es|s|e|ly|ions?)$")
_NAME = re.compile(r"(?<=[`'\"])\w+(?=[`'\"])|\b\w+(?=\()|\b[a-z]+(?:_|[A-Z])\w+")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "an and are as at be been but by can could do does for from has have if in into is it its "
        "may of on or should so than that the their then there these this to was when which while "
        "will with would",
    )
)


@lru_cache(maxsize=4096)
def terms_of(text: str) -> tuple[str, ...]:
    """The distinct stems, in order of first use."""
    words = (word.lower() for word in _WORD.findall(text))
    stems = (_ENDING.sub("", word) for word in words if len(word) > 1 and word not in _FILLER)
    return tuple(dict.fromkeys(stems))


@lru_cache(maxsize=4096)
def names_in(text: str) -> frozenset[str]:
    """The words that are written as code: quoted, called, or in snake or camel case."""
    return frozenset(_NAME.findall(text))


def vectors_of(texts: Sequence[str]) -> dict[str, Vector]:
    """A unit vector for each text, in which a term that many of them use says little."""
    terms = [terms_of(text) for text in texts]
    uses = Counter(term for found in terms for term in found)
    rarity = {term: 1 + math.log((1 + len(texts)) / (1 + used)) for term, used in uses.items()}
    lengths = [math.hypot(*(rarity[term] for term in found)) for found in terms]
    return {
        text: {term: rarity[term] / length for term in found}
        for text, found, length in zip(texts, terms, lengths, strict=True)
    }


def cosine(first: Vector, second: Vector) -> float:
    return math.fsum(first[term] * second[term] for term in first.keys() & second.keys())
