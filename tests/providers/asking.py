"""Short ways to ask a stand-in."""

from pydantic import BaseModel

from steelyard.domain.settings.models import ModelSettings
from steelyard.providers.messages import Prompt
from steelyard.providers.roster import Roster

PROMPT = Prompt.of("You list things.", "Here is the code.", "List its faults.")
GOOD = {"findings": ["one"]}


class Listing(BaseModel):
    findings: list[str]


def ask(settings, prompt=PROMPT):
    with Roster(settings) as roster:
        return roster.for_role("logic").ask_typed(prompt, Listing).findings


def in_turn(*replies):
    """Gives each reply once, and the last for ever."""
    left = list(replies)
    return lambda _call: left.pop(0) if len(left) > 1 else left[0]


def with_environment(settings, **variables):
    return settings.model_copy(update={"environment": variables})


def with_models(settings, **fields):
    return settings.model_copy(update={"models": ModelSettings(**fields)})


def formats_of(server):
    return [call.body.get("response_format", {"type": "text"})["type"] for call in server.calls]
