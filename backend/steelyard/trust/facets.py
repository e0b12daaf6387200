"""The tallies that a finding belongs to."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from steelyard.trust.ledger import key_of
from steelyard.trust.policy import Likeness
from steelyard.trust.wording import terms_of

_TERMS = 12
_TOP_BAND = 4


class Facets(NamedTuple):
    everything: str
    remarks: str  # has a merged finding once for each who raised it
    agreement: str
    voices: list[tuple[str, str]]  # for each: its reviewer's tally, and that of its source within
    lineage: list[str]  # category, rule, rule here, rule here in this kind of path; or nothing
    path_kind: str
    stance: str | None
    terms: list[str]

    def keys(self) -> Iterator[str]:
        yield from (self.everything, self.remarks, self.agreement, self.path_kind)
        for voice in self.voices:
            yield from voice
        yield from self.lineage
        yield from self.terms
        if self.stance:
            yield self.stance


def band_of(voices: int) -> int:
    """Findings are tallied by how many raised them: 1, 2, 3 to 4, 5 to 8, or more."""
    return min((voices - 1).bit_length(), _TOP_BAND)


def band_key(band: int) -> str:
    return key_of("agreement", str(band))


@lru_cache(maxsize=4096)
def facets_of(repo: str, like: Likeness) -> Facets:
    lineage = [
        key_of("category", like.category),
        key_of("rule", None, like.rule),
        key_of("rule", repo, like.rule),
        key_of("rule", repo, like.rule, like.kind),
    ]
    return Facets(
        everything=key_of("everything"),
        remarks=key_of("remarks"),
        agreement=band_key(band_of(len(like.voices))),
        voices=[(key_of("reviewer", who), key_of("source", who, how)) for who, how in like.voices],
        lineage=lineage if like.rule else [],
        path_kind=key_of("path", like.kind),
        stance=key_of("stance", like.stance) if like.stance else None,
        terms=[key_of("term", term) for term in terms_of(like.message)[:_TERMS]],
    )
