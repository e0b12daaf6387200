"""Finding the answer in what a model wrote."""

import json
import re
from typing import Any, NamedTuple, TypeVar, get_origin

from pydantic import BaseModel, ValidationError

AnswerT = TypeVar("AnswerT", bound=BaseModel)

_THINK = "think|thinking|thought|reasoning"
_OPENING = re.compile(rf"\s*(<({_THINK})>|\[THINK\])")
_CLOSING = re.compile(rf"</({_THINK})>|\[/THINK\]")
_VALUE_START = re.compile(r'\{\s*"|\[\s*[{\]]')
_ONLY_A_FENCE = re.compile(r"\s*(```\w*\s*```\s*)?")
# Not strict: models put raw newlines in strings.
_DECODER = json.JSONDecoder(strict=False)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class GarbledReplyError(ValueError):
    """What is wrong with a reply, in words that the model can act on."""


class _Value(NamedTuple):
    start: int
    end: int
    data: Any


def without_thoughts(reply: str, prompt: str) -> str:
    """A plain reply's answer. Reviewed code may hold think tags, and a reply may quote them."""
    opened = _OPENING.match(reply)
    for closing in _CLOSING.finditer(reply):
        line_start = reply.rfind("\n", 0, closing.start()) + 1
        line = reply[line_start:].partition("\n")[0].strip()
        quotable = closing[0] in prompt
        if not quotable or (opened and (line == closing[0] or line not in prompt)):
            return reply[closing.end() :].lstrip("\n")
    return "" if opened else reply


def read_answer(reply: str, answer: type[AnswerT]) -> AnswerT:
    """The JSON answer in a reply, among whatever thoughts, fences and prose surround it.

    Broken JSON is never repaired, since what was lost from it would go unnoticed.
    """
    reply = _after_thoughts(reply)
    values = _json_values(reply)
    candidates = [
        (value.end - value.start, data)
        for value in values
        if (data := _as_answer(value, reply, answer)) is not None
    ]
    keys = "|".join(map(re.escape, answer.model_fields))
    if re.search(rf'"({keys})"\s*:', _between(values, reply)):
        raise GarbledReplyError("its JSON is malformed or unfinished")
    if not candidates:
        raise GarbledReplyError(f"it holds no JSON object with {', '.join(answer.model_fields)}")
    # Beside the answer there may be an echo of the empty form, which must not win.
    _, longest = max(reversed(candidates), key=lambda candidate: candidate[0])
    try:
        return answer.model_validate_json(well_formed(json.dumps(longest, ensure_ascii=False)))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        raise GarbledReplyError("; ".join(faults)) from error


def well_formed(text: str) -> str:
    """JSON can spell half of a character, which nothing can then store or print."""
    return _LONE_SURROGATE.sub("\ufffd", text)


def _after_thoughts(reply: str) -> str:
    values = _json_values(reply)
    ends = [
        closing.end()
        for closing in _CLOSING.finditer(reply)
        if not any(value.start < closing.start() < value.end for value in values)
    ]
    if not ends and _OPENING.match(reply):
        raise GarbledReplyError("it holds thoughts but no answer")
    return reply[ends[-1] :] if ends else reply


def _json_values(text: str) -> list[_Value]:
    values, position = [], 0
    while start := _VALUE_START.search(text, position):
        try:
            data, position = _DECODER.raw_decode(text, start.start())
        except RecursionError as error:
            raise GarbledReplyError("its JSON is nested too deeply") from error
        except ValueError:
            position = start.start() + 1
        else:
            values.append(_Value(start.start(), position, data))
    return values


def _between(values: list[_Value], text: str) -> str:
    starts, ends = [0, *(v.end for v in values)], [*(v.start for v in values), len(text)]
    return " ".join(text[start:end] for start, end in zip(starts, ends, strict=True))


def _as_answer(value: _Value, reply: str, answer: type[BaseModel]) -> dict[str, Any] | None:
    fields = answer.model_fields
    if isinstance(value.data, dict):
        return value.data if value.data.keys() & fields.keys() else None
    # A bare list counts only if it stands alone: in prose, "[]" is more likely to be code.
    alone = _ONLY_A_FENCE.fullmatch(reply[: value.start] + reply[value.end :])
    name, field = next(iter(fields.items()))
    return {name: value.data} if alone and get_origin(field.annotation) is list else None
