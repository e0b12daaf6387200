"""The environment for programs that run a tree's own code."""

import re
from collections.abc import Collection

from steelyard.domain.settings import Settings

_WITHHELD = re.compile(
    r"^(STEELYARD|GIT|AWS|OPENAI|ANTHROPIC|OTEL|MLFLOW)_"
    r"|KEY|TOKEN(?!IZER)|SECRET|PASSW|CREDENTIAL|(^|_)(AUTH|PAT)(_|$)",
    re.IGNORECASE,
)


def without_keys(settings: Settings, keep: Collection[str] = ()) -> dict[str, str]:
    """Also without what would point git at the user's own repository."""
    keys = {spec.api_key_env for spec in (settings.models, *settings.models.catalog.values())}
    return {
        name: value
        for name, value in settings.environment.items()
        if name in keep or not (_WITHHELD.search(name) or name in keys)
    }
