"""What is sent to a model and what comes back, whoever serves it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NamedTuple, Protocol

Json = dict[str, Any]
ReplyFormat = Literal["json_schema", "json_object", "text"]
Ending = Literal["complete", "cut-off", "refused"]

# Code runs at about 3.5 to 4 bytes a token. Erring high keeps a prompt inside the context.
_BYTES_PER_TOKEN = 3.3


def estimate_tokens(text: str) -> int:
    return int(len(text.encode()) / _BYTES_PER_TOKEN) + 1


class Message(NamedTuple):
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class Prompt:
    """Providers cache a prefix, so what many prompts share goes in the earlier messages."""

    system: str
    messages: Sequence[Message]

    @classmethod
    def of(cls, system: str, *parts: str) -> "Prompt":
        return cls(system, [Message("user", part) for part in parts])

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.system) + sum(estimate_tokens(m.text) for m in self.messages)

    def followed_by(self, *messages: Message) -> "Prompt":
        return Prompt(self.system, [*self.messages, *messages])

    def as_chat(self) -> list[Json]:
        """Turns that alternate, as many chat templates demand."""
        turns = [
            {"role": role, "content": "\n\n".join(message.text for message in run)}
            for role, run in groupby(self.messages, key=lambda message: message.role)
        ]
        return [{"role": "system", "content": self.system}, *turns]


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    format: ReplyFormat = "text"
    schema: Json | None = None


@dataclass(frozen=True)
class Completion:
    text: str
    ending: Ending = "complete"
    input_tokens: int | None = None
    output_tokens: int | None = None


class Backend(Protocol):
    """One exchange with a model, raising the errors in `providers.errors`. It never retries."""

    async def complete(self, request: Request) -> Completion: ...

    async def close(self) -> None: ...
