"""Ollama's own protocol: only there can the context be raised, and silent cutting turned off."""

from urllib.parse import urlsplit

from pydantic import BaseModel

from steelyard.providers.messages import Completion, Json, Request
from steelyard.providers.targets import Target
from steelyard.providers.transport import Transport, bearer


class _Message(BaseModel):
    content: str = ""


class _Body(BaseModel):
    message: _Message
    done: bool = True
    done_reason: str | None = None
    prompt_eval_count: int | None = None
    eval_count: int | None = None


class OllamaChat:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._transport = Transport(target, bearer(target))
        path = urlsplit(target.base_url).path.rstrip("/")
        self._root = path.removesuffix("/v1").removesuffix("/api")

    async def complete(self, request: Request) -> Completion:
        target = self._target
        room = target.context_tokens - min(request.prompt.tokens, target.prompt_tokens)
        # One size for every call, since a change reloads the model. The limit on the reply is
        # what ends a small model that repeats itself.
        options: Json = {
            "num_ctx": target.context_tokens,
            "num_predict": target.max_output_tokens or room,
        }
        if target.spec.temperature is not None:
            options["temperature"] = target.spec.temperature
        body = {
            "model": target.name,
            "messages": request.prompt.as_chat(),
            "stream": False,
            "truncate": False,
            "shift": False,
            "options": options,
        }
        if request.format != "text":
            body["format"] = request.schema if request.format == "json_schema" else "json"
        reply = await self._transport.post(f"{self._root}/api/chat", body, _Body)
        finished = reply.done and reply.done_reason != "length"
        return Completion(
            reply.message.content,
            "complete" if finished else "cut-off",
            reply.prompt_eval_count,
            reply.eval_count,
        )

    async def close(self) -> None:
        await self._transport.close()
