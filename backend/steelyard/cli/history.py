"""Earlier reviews, as the commands that bring them back need them."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from steelyard.domain.errors import NotFoundError
from steelyard.domain.reviews import Review, ReviewHeader
from steelyard.domain.scans import ScanReview
from steelyard.domain.settings import Settings
from steelyard.domain.sources import PASTED_REPO, SourceFile
from steelyard.store.connection import Store
from steelyard.store.reviews import header_key, list_reviews, locate_findings
from steelyard.store.scans import load_scan
from steelyard.store.snapshots import load_snapshot
from steelyard.workspace.repository import is_git_root, repo_name


def reviews_here(store: Store, settings: Settings, root: Path, limit: int) -> list[ReviewHeader]:
    """This repository's and pasted code's, newest first. Outside git, everyone's."""
    if not is_git_root(root):
        return list_reviews(store, None, limit)
    repos = {repo_name(root, settings), PASTED_REPO}
    headers = [header for repo in repos for header in list_reviews(store, repo, limit)]
    return sorted(headers, key=lambda header: header.created_at, reverse=True)[:limit]


def bring_back(store: Store, settings: Settings, root: Path, review_id: str | None) -> Review:
    """With today's verdicts. With no id, the latest review here."""
    from steelyard.review.pipeline import read_review

    if review_id is None:
        latest = reviews_here(store, settings, root, 1)
        if not latest:
            raise NotFoundError("Nothing was reviewed here yet. Run `steelyard review`.")
        review_id = latest[0].id
    review = read_review(store, review_id)
    scan = load_scan(store, review_id)
    return ScanReview(**dict(review), units=scan.units) if scan else review


def sources_of(store: Store, review: Review) -> Mapping[str, SourceFile]:
    """The code as it was reviewed. Once that has expired, findings still have their snippets."""
    with suppress(NotFoundError):
        return load_snapshot(store, review.id).by_path
    return {}


def review_of_finding(store: Store, key: str) -> Review | None:
    """The newest review that has this finding, with no other in it. None if `key` is a review's."""
    from steelyard.review.pipeline import read_review

    if store.redis.exists(header_key(store, key)):
        return None
    try:
        [(header, _)] = locate_findings(store, [key])
    except NotFoundError as error:
        message = f"There is no review or finding {key}. `steelyard list` shows what is stored."
        raise NotFoundError(message) from error
    review = read_review(store, header.id)
    findings = [finding for finding in review.findings if key in (finding.id, finding.group)]
    note = f"Only finding {key} is shown, of the {len(review.findings):,} in this review."
    return review.model_copy(update={"findings": findings, "notes": [note], "fixed": []})


def narrow_to_unit(review: Review, name: str) -> Review:
    from steelyard.review.scan_reports import unit_review

    for unit in review.units if isinstance(review, ScanReview) else ():
        if unit.name == name.removesuffix("/"):
            return unit_review(review, unit)
    raise NotFoundError(f"Review {review.id} has no unit {name}.")
