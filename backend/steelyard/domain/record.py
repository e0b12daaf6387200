"""The base of every record."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """An immutable value with one JSON form."""

    model_config = ConfigDict(
        frozen=True,
        # A command pays only for the records that it uses.
        defer_build=True,
        json_schema_serialization_defaults_required=True,
    )
