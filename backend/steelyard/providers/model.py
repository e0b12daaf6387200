"""A model in a role: ask it for text, or for a typed answer."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from pydantic import BaseModel

from steelyard.providers.errors import ModelError, TooLongError
from steelyard.providers.line import Line
from steelyard.providers.messages import Completion, Json, Message, Prompt, Request
from steelyard.providers.prompt_files import fill_prompt
from steelyard.providers.replies import AnswerT, GarbledReplyError, read_answer, without_thoughts
from steelyard.providers.schemas import portable_schema

_ATTEMPTS = 3
_PACKAGE = "steelyard.providers"


class Model:
    def __init__(self, role: str, line: Line, restater: Line | None) -> None:
        self.role = role
        self.target = line.target
        self.name = line.target.name
        self.concurrency = line.target.concurrency
        self.prompt_tokens = line.target.prompt_tokens
        self._line = line
        self._restater = restater or line

    def warm_up(self) -> None:
        self._line.warm_up()

    def ask(self, prompt: Prompt) -> str:
        """The reply without its thoughts. It is never blank and never cut off."""
        shown = "\n".join(message.text for message in prompt.messages)
        for _ in range(_ATTEMPTS):
            completion = self._send(self._line, Request(prompt))
            text = without_thoughts(completion.text, shown)
            if completion.ending == "complete" and text.strip():
                self._line.count_success()
                return text
        raise self._give_up(_fault_of(completion))

    def ask_typed(
        self,
        prompt: Prompt,
        answer: type[AnswerT],
        *,
        schema: Json | None = None,
        check: Callable[[AnswerT], None] | None = None,
    ) -> AnswerT:
        """`schema` narrows what the server lets it write; `check` raises GarbledReplyError."""
        parts: list[BaseModel] = []

        def read(reply: str) -> AnswerT:
            parsed = None
            try:
                parsed = read_answer(reply, answer)
                if check:
                    check(parsed)
            except GarbledReplyError as error:
                parts.extend(filter(None, [parsed or error.usable]))
                raise
            return parsed

        try:
            shape = schema or portable_schema(answer)
            return self._until_read(with_answer_format(prompt, answer), shape, read)
        except ModelError as error:
            error.usable = max(parts, key=lambda part: len(part.model_dump_json()), default=None)
            raise

    def _until_read(self, prompt: Prompt, schema: Json, read: Callable[[str], AnswerT]) -> AnswerT:
        line = self._line
        request = Request(prompt, "text" if line.is_blank_in_json_modes else "json_schema", schema)
        for attempt in range(_ATTEMPTS):
            completion = self._send(line, request)
            if completion.ending == "refused" or completion.text.strip() in {"", "{}"}:
                fault = _fault_of(completion)
                # Some servers go blank only in their JSON modes, so the last try is in none.
                request = replace(request, format="text") if attempt else request
                continue
            try:
                parsed = read(completion.text)
            except GarbledReplyError as error:
                fault = f"the reply could not be used: {error}"
                line = self._restater
                request = replace(request, prompt=_restating(prompt, completion, error))
            else:
                line.is_blank_in_json_modes |= request.format == "text"
                self._line.count_success()
                return parsed
        raise self._give_up(fault)

    def _send(self, line: Line, request: Request) -> Completion:
        completion = line.send(self.role, request)
        if completion.ending == "cut-off":
            raise line.failure(TooLongError, "the reply was cut off; max_output_tokens allows more")
        return completion

    def _give_up(self, fault: str) -> ModelError:
        return self._line.count_failure(self._line.failure(ModelError, fault))


def with_answer_format(prompt: Prompt, answer: type[BaseModel]) -> Prompt:
    """The schema is always spelt out, since a server may drop `response_format` unannounced."""
    return Prompt(f"{prompt.system}\n\n{_answer_format(answer)}", prompt.messages)


@cache
def _answer_format(answer: type[BaseModel]) -> str:
    schema = json.dumps(portable_schema(answer), separators=(",", ":"))
    return fill_prompt(_PACKAGE, "answer_format", schema=schema)


def _restating(prompt: Prompt, completion: Completion, error: GarbledReplyError) -> Prompt:
    """The task is sent again too: a refusal restated on its own would read as "nothing found"."""
    return prompt.followed_by(
        Message("assistant", completion.text),
        Message("user", fill_prompt(_PACKAGE, "restate", fault=error)),
    )


def _fault_of(completion: Completion) -> str:
    if completion.ending == "refused":
        return f"it refused to answer. {completion.text}"
    return "the reply was blank"
