"""A word for those who have a key but have named no model."""

from steelyard.domain.settings import Settings
from steelyard.providers.known import PROVIDERS


def unused_key_hint(settings: Settings) -> str | None:
    if settings.models.named:
        return None
    for name, provider in PROVIDERS.items():
        for key_name in provider.key_names:
            if settings.environment.get(key_name):
                return (
                    f"{key_name} is set but no model is named, so none was asked: "
                    f"add --provider {name} --model NAME to use it."
                )
    return None
