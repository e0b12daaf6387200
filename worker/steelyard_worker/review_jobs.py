"""Reviews of code that were asked for over HTTP."""

from steelyard.api.bodies import Choices
from steelyard.config.loading import load_settings
from steelyard.review.pipeline import fail_review, run_review
from steelyard.store.connection import Store
from steelyard.store.reviews import load_header
from steelyard.store.snapshots import load_snapshot


def review_code(
    store: Store, review_id: str, choices: dict[str, object], repository_config: str | None
) -> None:
    # A worker may have died between finishing it and saying so.
    if load_header(store, review_id).status == "running":
        snapshot = load_snapshot(store, review_id)
        settings = load_settings(snapshot.root, repository_config=repository_config)
        chosen = Choices.model_validate(choices).laid_over(settings)
        run_review(store, chosen, snapshot, review_id=review_id)


def give_up(store: Store, reason: str, review_id: str, **_: object) -> None:
    fail_review(store, review_id, reason)
