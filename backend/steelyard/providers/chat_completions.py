"""The chat-completions protocol, as OpenAI and its many imitators speak it."""

import re
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from steelyard.providers.errors import RequestRejectedError, TemporaryError, TooLongError
from steelyard.providers.messages import Completion, Ending, Json, Request
from steelyard.providers.targets import Target
from steelyard.providers.transport import NotServedError, Transport, bearer

_ENDINGS: dict[str, Ending] = {
    **dict.fromkeys(("length", "max_tokens", "model_length", "max_output_tokens"), "cut-off"),
    **dict.fromkeys(("content_filter", "refusal", "safety", "recitation"), "refused"),
}
_NO_SYSTEM_ROLE = re.compile(r"(?i)system.{0,20}(role|message)|role.{0,60}system|must alternate")
_ABORTED = {"error", "abort", "insufficient_system_resource"}


class _Message(BaseModel):
    content: str | list[Json | str] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        parts = ({"text": part} if isinstance(part, str) else part for part in self.content)
        return "".join(
            str(part.get("text") or "")
            for part in parts
            if part.get("type", "text") in {"text", "output_text"}
        )


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None


class _Body(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: dict[str, Any] | None = None

    def count(self, name: str) -> int | None:
        value = (self.usage or {}).get(name)
        return value if isinstance(value, int) else None


class ChatCompletions:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._transport = Transport(target, bearer(target))
        self._limit_field = target.provider.limit_field
        self._has_system_role = True
        root = urlsplit(target.base_url).path.rstrip("/").removesuffix("/chat/completions")
        self._root = root or ("/v1" if target.provider.local else "")

    async def complete(self, request: Request) -> Completion:
        body = await self._post(request)
        choice = body.choices[0]
        reason = (choice.finish_reason or "").lower().partition(":")[0]
        if reason in _ABORTED:
            raise TemporaryError(f"the server gave up part-way ({reason})")
        read = body.count("prompt_tokens")
        if read and _was_truncated(read, request.prompt.tokens):
            raise TooLongError(
                f"the server read only {read:,} tokens of the prompt; raise its context size, "
                "or for Ollama use the ollama provider"
            )
        ending = "refused" if choice.message.refusal else _ENDINGS.get(reason, "complete")
        text = choice.message.refusal or choice.message.text
        return Completion(text, ending, read, body.count("completion_tokens"))

    async def close(self) -> None:
        await self._transport.close()

    async def _post(self, request: Request) -> _Body:
        """Adapts to what a refusal tells about the server, once for each thing."""
        root, body = self._root, self._body(request)
        try:
            return await self._transport.post(f"{root}/chat/completions", body, _Body)
        except NotServedError:
            if root:
                raise
            self._root = "/v1"  # people often give a server's address without it
        except RequestRejectedError as error:
            if "max_tokens" in body and "max_completion_tokens" in str(error):
                self._limit_field = "max_completion_tokens"
            elif body["messages"][0]["role"] == "system" and _NO_SYSTEM_ROLE.search(str(error)):
                self._has_system_role = False
            else:
                raise
        return await self._post(request)

    def _body(self, request: Request) -> Json:
        formats = {
            "json_schema": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": request.schema},
            },
            "json_object": {"type": "json_object"},
        }
        system, first, *rest = messages = request.prompt.as_chat()
        if not self._has_system_role:
            messages = [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]
        body = {
            "model": self._target.name,
            "messages": messages,
            "stream": False,
            "response_format": formats.get(request.format),
            "temperature": self._target.spec.temperature,
            self._limit_field: self._target.max_output_tokens,
        }
        return {key: value for key, value in body.items() if value is not None}


def _was_truncated(read: int, sent: int) -> bool:
    """Some servers cut a prompt to their context, a power of two, and answer 200 all the same."""
    at_a_limit = any(abs(read - 2**power) <= 8 for power in range(11, 18))
    return at_a_limit and sent > 1.4 * read
