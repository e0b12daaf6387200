"""Fix runs that were asked for over HTTP."""

from steelyard.api.bodies import Choices
from steelyard.config.loading import load_settings
from steelyard.fixing.pipeline import run_fix
from steelyard.fixing.runs import fail_fix, read_fix
from steelyard.store.connection import Store


def fix(store: Store, run_id: str, model: str | None) -> None:
    settings = load_settings(read_fix(store, run_id).root)
    run_fix(store, Choices(model=model).laid_over(settings), run_id)


def give_up(store: Store, reason: str, run_id: str, **_: object) -> None:
    fail_fix(store, run_id, reason)
