"""The security specialist's rules, but for hard-coded secrets."""

from steelyard.reviewers.rules.rule import Rule
from steelyard.reviewers.rules.security.analysis import DATA_FLOW

RULES: tuple[Rule, ...] = ()
ANALYSES = (DATA_FLOW,)
