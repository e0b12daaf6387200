"""Reviews a pull request, and posts the review if asked to."""

from collections.abc import Sequence
from pathlib import Path

from steelyard.domain.errors import ConflictError, UsageError
from steelyard.domain.events import ReviewListener
from steelyard.domain.pulls import ChangedFile, PullReference, PullRequest
from steelyard.domain.reviews import Review
from steelyard.domain.settings import Settings
from steelyard.domain.sources import Origin, Snapshot
from steelyard.forges.forge import AbsentError, DeniedError, Forge, ForgeError
from steelyard.forges.github.forge import open_github
from steelyard.forges.github.references import parse_reference
from steelyard.pulls.posting import Posting
from steelyard.pulls.snapshot import Configure, base_settings, take_snapshot
from steelyard.pulls.workflow import report_in_workflow
from steelyard.review.pipeline import draft_review, run_review
from steelyard.store.connection import Store
from steelyard.store.reviews import save_review
from steelyard.store.snapshots import save_snapshot


class SupersededError(ConflictError):
    """A newer push has replaced the commit that was to be reviewed."""


def draft_pull_review(store: Store, settings: Settings, reference: str) -> Review:
    """A running review for a job to fill. Nothing is asked of GitHub yet."""
    parsed = parse_reference(reference)
    repo = settings.repo or f"{parsed.host or 'github.com'}/{parsed.project}".lower()
    empty = Snapshot(repo=repo, origin=Origin.PULL_REQUEST, title=str(parsed), files=[])
    return draft_review(store, empty)


def review_pull_request(
    store: Store,
    reference: str,
    configure: Configure,
    *,
    post: bool = False,
    listener: ReviewListener | None = None,
    review_id: str | None = None,
    imported: Sequence[Path] = (),
    head: str | None = None,
) -> Review:
    """With `head`, raises SupersededError unless that is still the pull request's last commit."""
    parsed, settings = parse_reference(reference), configure(None)
    if post and not settings.environment.get("GITHUB_TOKEN"):
        raise UsageError("Posting needs a token in GITHUB_TOKEN.")
    with open_github(settings) as forge:
        pull, changes = _read_pull(forge, parsed, head)
        settings = base_settings(forge, pull, configure)
        snapshot = take_snapshot(forge, pull, changes, settings)
        if review_id:
            save_snapshot(store, review_id, snapshot)
        review = run_review(
            store, settings, snapshot, listener=listener, review_id=review_id, imported=imported
        )
        if post:
            review = _post(store, settings, Posting(forge, pull, changes, snapshot, review), review)
            save_review(store, review)
    return review


def snapshot_pull_request(reference: str, configure: Configure) -> tuple[Snapshot, Settings]:
    """What a review would read, for a dry run."""
    with open_github(configure(None)) as forge:
        pull, changes = _read_pull(forge, parse_reference(reference), None)
        settings = base_settings(forge, pull, configure)
        return take_snapshot(forge, pull, changes, settings), settings


def _read_pull(
    forge: Forge, reference: PullReference, head: str | None
) -> tuple[PullRequest, list[ChangedFile]]:
    """The list of files names no commit, so it counts only if the head is the same after it."""
    pull = forge.pull(reference)
    while head in (None, pull.head):
        changes = forge.changes(pull)
        before, pull = pull, forge.pull(reference)
        if pull.head == before.head:
            return pull, changes
    raise SupersededError(f"{reference} has had a newer push.")


def _post(store: Store, settings: Settings, posting: Posting, review: Review) -> Review:
    summary_file = settings.environment.get("GITHUB_STEP_SUMMARY")
    try:
        posted = posting.post(store, settings)
    except ForgeError as error:
        if not (summary_file and isinstance(error, DeniedError | AbsentError)):
            missing = [*review.missing, f"The review was not posted in full. {error}"]
            return review.model_copy(update={"status": "incomplete", "missing": missing})
        report_in_workflow(review, posting.summary(), Path(summary_file), settings)
        note = "The token may not comment, so the review is in the annotations and the job summary."
    else:
        note = f"Posted on {review.title}." if posted else "Not posted: there is a newer push."
    return review.model_copy(update={"notes": [*review.notes, note]})
