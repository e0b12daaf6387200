"""Every rule that watches the flow analysis."""

from steelyard.reviewers.rules.security import (
    authorization,
    configuration,
    cookies,
    credentials,
    cryptography,
    csrf,
    decoding,
    destinations,
    execution,
    files,
    leaks,
    logins,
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
    files,
    destinations,
    decoding,
    regexes,
    cryptography,
    credentials,
    configuration,
    cookies,
    leaks,
    csrf,
    authorization,
    logins,
)
FLOW_RULES = tuple(
    rule for module in _MODULES for rule in vars(module).values() if isinstance(rule, FlowRule)
)
