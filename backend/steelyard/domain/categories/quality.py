"""The kinds of problem that the specialists other than security look for."""

from steelyard.domain.categories.category import Category

_BY_SPECIALIST = {
    "logic": (
        "wrong-result",
        "wrong-condition",
        "off-by-one",
        "null-dereference",
        "undefined-name",
        "syntax-error",
        "mutable-default",
        "swallowed-error",
        "error-handling",
        "resource-leak",
        "loose-equality",
        "async-pitfall",
        "race-condition",
    ),
    "interface": ("broken-import", "contract-mismatch", "type-mismatch"),
    "architecture": ("import-cycle", "shared-mutable-state", "unused-export", "misplaced-logic"),
    "minimalism": (
        "unused-import",
        "unused-name",
        "dead-code",
        "repeated-call",
        "duplicated-code",
        "needless-complexity",
    ),
    "naming": ("unclear-name", "misleading-name", "naming-convention", "shadowed-name"),
    "style": ("unidiomatic", "formatting", "magic-value"),
    "docstring": ("missing-docstring", "wrong-docstring"),
}

QUALITY_CATEGORIES = tuple(
    Category(name, specialist) for specialist, names in _BY_SPECIALIST.items() for name in names
)
