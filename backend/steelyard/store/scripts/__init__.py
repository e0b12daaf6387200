"""The Lua scripts through which Redis does several things as one."""

from functools import cache
from pathlib import Path


@cache
def script(name: str) -> bytes:
    return Path(__file__).with_name(f"{name}.lua").read_bytes()
