"""Finding the answer in what a model wrote."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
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

    def __init__(self, fault: str, usable: BaseModel | None = None) -> None:
        super().__init__(fault)
        self.usable = usable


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
    prose, fields = _between(values, reply), answer.model_fields
    if re.search(rf'"({"|".join(map(re.escape, fields))})"\s*:', prose):
        raise GarbledReplyError("its JSON is malformed or unfinished")
    objects = [value.data for value in values if isinstance(value.data, dict)]
    candidates = [data for data in objects if data.keys() & fields.keys()]
    name, field = next(iter(fields.items()))
    if not candidates and get_origin(field.annotation) is list:
        candidates = [{name: items} for items in _unnamed_lists(values, prose)]
    if not candidates:
        raise GarbledReplyError(f"it holds no JSON object with {', '.join(fields)}")
    # Beside the answer there may be an echo of the empty form, which must not win.
    parsed = _validated(max(reversed(candidates), key=lambda data: len(str(data))), answer)
    if len({str(data[name]) for data in candidates if data.get(name)}) > 1:
        raise GarbledReplyError("it holds several answers that differ", parsed)
    return parsed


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


def _unnamed_lists(values: list[_Value], prose: str) -> list[list[Any]]:
    """The answer's list, given bare or under a name of the model's own."""
    if len(values) == 1 and isinstance(values[0].data, list) and _ONLY_A_FENCE.fullmatch(prose):
        return [values[0].data]
    # A stray bracket may open what was cut short. Among prose, "[]" is more likely to be code.
    if "[" in prose or "{" in prose:
        return []
    lists = [items for value in values for items in _lists_of_objects(value.data)]
    return lists if len(lists) == 1 and lists[0] else []


def _lists_of_objects(data: object, depth: int = 2) -> Iterator[list[Any]]:
    if isinstance(data, list) and all(isinstance(item, dict) for item in data):
        yield data
    elif isinstance(data, dict) and depth:
        for inner in data.values():
            yield from _lists_of_objects(inner, depth - 1)


def _validated(data: dict[str, Any], answer: type[AnswerT]) -> AnswerT:
    try:
        return _parsed(data, answer)
    except ValidationError as error:
        faults = error.errors()
    places, usable = {fault["loc"][:2] for fault in faults}, None
    sound = {
        key: [item for at, item in enumerate(items) if (key, at) not in places]
        for key, items in data.items()
        if isinstance(items, list)
    }
    with suppress(ValidationError):
        usable = _parsed(data | sound, answer)
    said = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in faults[:5])
    raise GarbledReplyError("; ".join(said), usable)


def _parsed(data: dict[str, Any], answer: type[AnswerT]) -> AnswerT:
    return answer.model_validate_json(well_formed(json.dumps(data, ensure_ascii=False)))
