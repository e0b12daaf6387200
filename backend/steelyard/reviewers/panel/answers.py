"""The answers that the panel asks for. Loose wording is taken; a missing answer never is."""

import re
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, model_validator

from steelyard.domain.findings import Severity

_SEVERITIES = {
    **{severity.value: severity for severity in Severity},
    **dict.fromkeys(("blocker", "fatal"), Severity.CRITICAL),
    **dict.fromkeys(("error", "major", "severe"), Severity.HIGH),
    **dict.fromkeys(("minor", "nit", "trivial", "suggestion"), Severity.LOW),
    **dict.fromkeys(("note", "informational"), Severity.INFO),
}


def _word(value: object) -> str:
    return str(value).strip().lower()


def _text(value: object) -> object:
    return "\n".join(map(str, value)) if isinstance(value, list) else value or ""


def _first_number(value: object) -> float | None:
    number = re.search(r"\d{1,9}(\.\d+)?", str(value))
    return float(number[0]) if number else None


def _share(value: object) -> float:
    number = _first_number(value)
    return 0.5 if number is None else min(number / 100 if number > 1 else number, 1)


def _titles(value: object) -> list[str]:
    return [str(title) for title in (value if isinstance(value, list) else [value]) if title]


Text = Annotated[str, BeforeValidator(_text)]


class Remark(BaseModel):
    # The evidence comes before the judgement, since a model writes its fields in order.
    path: Text = Field(default="", validation_alias=AliasChoices("path", "file"))
    quote: Text = Field(default="", validation_alias=AliasChoices("quote", "snippet", "code"))
    line: Annotated[int, BeforeValidator(lambda value: int(_first_number(value) or 0))] = 0
    message: str = Field(
        min_length=1, validation_alias=AliasChoices("message", "title", "issue", "description")
    )
    explanation: Text = ""
    category: Text = ""
    severity: Annotated[
        Severity, BeforeValidator(lambda value: _SEVERITIES.get(_word(value), Severity.MEDIUM))
    ] = Severity.MEDIUM
    fix: Annotated[str, BeforeValidator(lambda v: "" if isinstance(v, dict) else _text(v))] = ""
    confidence: Annotated[float, BeforeValidator(_share)] = 0.5
    citations: Annotated[list[str], BeforeValidator(_titles)] = []


class Reading(BaseModel):
    findings: list[Remark]

    @model_validator(mode="before")
    @classmethod
    def _is_no_excuse(cls, data: Any) -> Any:
        if isinstance(data, dict) and (data.get("error") or data.get("refusal")):
            raise ValueError("an error is not a review")
        return data


class Opinion(BaseModel):
    number: int
    reason: Text
    stance: Annotated[Literal["upheld", "disproved", "unsure"], BeforeValidator(_word)]


class Critique(BaseModel):
    opinions: list[Opinion]
    missed: Annotated[list[Remark], BeforeValidator(lambda value: value or [])] = []


class Ruling(BaseModel):
    rulings: Annotated[list[Opinion], BeforeValidator(lambda value: value or [])] = []
    summary: str = Field(min_length=1)
    score: Annotated[int, BeforeValidator(lambda v: round(v) if isinstance(v, float) else v)] = (
        Field(ge=0, le=100)
    )
