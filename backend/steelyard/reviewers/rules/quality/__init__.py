"""The rules that read one file's tree or text, other than security's."""

from steelyard.reviewers.rules.quality import names, secrets
from steelyard.reviewers.rules.rule import Rule

QUALITY_RULES = tuple(
    value
    for module in (secrets, names)
    for value in vars(module).values()
    if isinstance(value, Rule)
)
