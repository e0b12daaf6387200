"""What a repository's own file may set unasked. Any key that is not named here needs approval."""

import json
from collections.abc import Mapping
from typing import Any

from steelyard.domain.settings.models import UNGUARDED_KEYS

APPROVAL_KIND = "configuration"
# These belong to the machine or the team's server, so no approval hands them to a repository.
_MACHINE_SECTIONS = frozenset({"store", "server", "trust"})
_OPEN_SECTIONS = frozenset({"review"})
_OPEN_KEYS = frozenset(
    {
        "repo",
        "github.max_comments",
        "rules.disable",
        "rules.cores",
        "trust.exploration",
        "trust.group_nits",
    }
    | {"fix.attempts", "fix.max_rounds", "fix.auto_score", "fix.auto_severity", "fix.test_timeout"}
    | {f"models.{key}" for key in UNGUARDED_KEYS}
)


def is_open(key: str) -> bool:
    return key in _OPEN_KEYS or key.partition(".")[0] in _OPEN_SECTIONS


def is_machine_wide(key: str) -> bool:
    return key.partition(".")[0] in _MACHINE_SECTIONS and not is_open(key)


def approval_content(guarded: Mapping[str, Any]) -> str:
    """What an approval is for. Comments and open keys can change without asking again."""
    return json.dumps(sorted(guarded.items()), default=str)
