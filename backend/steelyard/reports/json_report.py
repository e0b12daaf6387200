"""JSON that is safe to print."""

import re

from pydantic import BaseModel

# JSON lets these stand unescaped, but a terminal obeys them.
_STEERING = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def render_json(record: BaseModel) -> str:
    text = record.model_dump_json(indent=2)
    return _STEERING.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"
