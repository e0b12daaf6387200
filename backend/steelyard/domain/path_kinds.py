"""What a file is for, as far as its path tells."""

import re
from enum import StrEnum
from functools import lru_cache


class PathKind(StrEnum):
    SOURCE = "source"
    TEST = "test"
    EXAMPLE = "example"
    GENERATED = "generated"
    VENDORED = "vendored"


_PATTERNS = {
    PathKind.VENDORED: re.compile(r"(^|/)(_?vendor(ed)?|third[_-]party|node_modules)/"),
    PathKind.GENERATED: re.compile(
        r"(^|/)(generated|__generated__|migrations)/|(_pb2(_grpc)?|\.pb|\.gen|\.generated|\.min)\.\w+$"
    ),
    PathKind.TEST: re.compile(
        r"(^|/)(tests?|__tests__|__mocks__|spec|e2e|testdata|fixtures|test[_-]?(util|helper)s?)/"
        r"|(^|/)(test_[^/]*|tests|conftest)\.py$|(_test|\.test|\.spec)\.\w+$|Tests?\.java$"
    ),
    # In a Java tree, "example" is usually part of the package name.
    PathKind.EXAMPLE: re.compile(r"^(?!(.*/)?src/main/)(.*/)?(_?examples?|samples?|docs?)/"),
}


@lru_cache(maxsize=4096)
def kind_of(path: str) -> PathKind:
    return next(
        (kind for kind, pattern in _PATTERNS.items() if pattern.search(path)), PathKind.SOURCE
    )
