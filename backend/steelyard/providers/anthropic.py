"""Anthropic's own protocol, since its chat-completions layer ignores schemas and prefix caching."""

from itertools import groupby
from urllib.parse import urlsplit

from pydantic import BaseModel

from steelyard.providers.messages import Completion, Ending, Json, Prompt, Request
from steelyard.providers.targets import Target
from steelyard.providers.transport import Transport

_ENDINGS: dict[str | None, Ending] = {
    "max_tokens": "cut-off",
    "model_context_window_exceeded": "cut-off",
    "refusal": "refused",
}


class _Block(BaseModel):
    type: str
    text: str = ""


class _Usage(BaseModel):
    input_tokens: int = 0
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int = 0


class _Body(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage = _Usage()


class AnthropicMessages:
    def __init__(self, target: Target) -> None:
        self._target = target
        key = {"x-api-key": target.key} if target.key else {}
        self._transport = Transport(target, {"anthropic-version": "2023-06-01", **key})
        self._root = urlsplit(target.base_url).path.rstrip("/").removesuffix("/v1")

    async def complete(self, request: Request) -> Completion:
        body: Json = {
            "model": self._target.name,
            "max_tokens": self._target.max_output_tokens,
            "system": request.prompt.system,
            "messages": _turns(request.prompt),
        }
        if request.format == "json_schema":
            body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        if self._target.spec.temperature is not None:
            body["temperature"] = self._target.spec.temperature
        reply = await self._transport.post(f"{self._root}/v1/messages", body, _Body)
        usage = reply.usage
        cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
        return Completion(
            "".join(block.text for block in reply.content if block.type == "text"),
            _ENDINGS.get(reply.stop_reason, "complete"),
            usage.input_tokens + cached,
            usage.output_tokens,
        )

    async def close(self) -> None:
        await self._transport.close()


def _turns(prompt: Prompt) -> list[Json]:
    turns: list[Json] = [
        {"role": role, "content": [{"type": "text", "text": message.text} for message in run]}
        for role, run in groupby(prompt.messages, key=lambda message: message.role)
    ]
    shared, *own = turns[0]["content"]
    if own:
        shared["cache_control"] = {"type": "ephemeral"}
    return turns
