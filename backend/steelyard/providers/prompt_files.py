"""Prompts are Markdown files in a package's `prompts` folder, with $names to fill in."""

from functools import cache
from importlib.resources import files
from string import Template


def fill_prompt(package: str, name: str, /, **values: object) -> str:
    return _template(package, name).substitute(values).strip()


@cache
def _template(package: str, name: str) -> Template:
    return Template((files(package) / "prompts" / f"{name}.md").read_text(encoding="utf-8"))
