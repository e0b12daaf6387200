"""A short way to write an example that is the body of a Go function."""

from textwrap import indent

from steelyard.reviewers.rules.examples import go
from steelyard.reviewers.rules.rule import Example


def go_function(body: str, fixed: str | None = None) -> Example:
    return go(_framed(body), fixed and _framed(fixed))


def _framed(body: str) -> str:
    return "func Run() {\n" + indent(body, "\t") + "\n}\n"
