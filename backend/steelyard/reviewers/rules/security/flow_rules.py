"""Every rule that watches the flow analysis."""

from steelyard.reviewers.rules.security import (
    configuration,
    cookies,
    credentials,
    cryptography,
    decoding,
    destinations,
    execution,
    leaks,
    queries,
    regexes,
    sql,
    xss,
)
from steelyard.reviewers.rules.security.sinks import FlowRule

_MODULES = (
    sql,
    execution,
    queries,
    xss,
    destinations,
    decoding,
    regexes,
    cryptography,
    credentials,
    configuration,
    cookies,
    leaks,
)
FLOW_RULES = tuple(
    rule for module in _MODULES for rule in vars(module).values() if isinstance(rule, FlowRule)
)
