"""Whether the configured models answer."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from steelyard.domain.errors import UsageError
from steelyard.domain.settings import Settings
from steelyard.domain.settings.models import DEFAULT
from steelyard.providers.errors import ModelError
from steelyard.providers.messages import Prompt
from steelyard.providers.prompt_files import fill_prompt
from steelyard.providers.roster import Roster
from steelyard.providers.targets import Target, targets_for


class ModelCheck(NamedTuple):
    name: str
    ok: bool
    detail: str


def check_models(settings: Settings) -> list[ModelCheck]:
    """One tiny call, with no code in it, to each model that has a role."""
    try:
        targets = {
            target.identity: target
            for role in (DEFAULT, *settings.models.roles)
            for target in targets_for(settings, role)
        }
    except UsageError as error:
        return [ModelCheck("models", False, str(error))]
    with ThreadPoolExecutor() as pool, Roster(settings) as roster:
        return list(pool.map(partial(_check, roster), targets.values()))


def _check(roster: Roster, target: Target) -> ModelCheck:
    system, _, question = fill_prompt("steelyard.providers", "check").partition("\n")
    try:
        roster.model("doctor", target).ask(Prompt.of(system, question))
    except (ModelError, UsageError) as error:
        return ModelCheck(target.name, False, str(error))
    return ModelCheck(target.name, True, f"answers at {target.address}")
