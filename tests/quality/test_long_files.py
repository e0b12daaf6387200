"""Rules that ask the same question at many places of a file answer it once."""

import time

import pytest

from steelyard.domain.sources import SourceFile
from steelyard.reviewers.rules.quality.comparisons import array_as_object, wrapped_error_identity
from steelyard.syntax.parsing import parse

LOOKUP = 'if (name.equals("v")) return 1;\n' * 6_000
STEPS = '\terr = step(ctx, "some argument")\n\tif err != nil {\n\t\treturn err\n\t}\n' * 8_000
WRAPS = 'func find() error { return fmt.Errorf("finding: %w", ErrGone) }\n'


@pytest.mark.parametrize(
    ("rule", "language", "text"),
    [
        (array_as_object, "java", f"class A {{ int f(String name, int[] all) {{\n{LOOKUP}}} }}\n"),
        (wrapped_error_identity, "go", f"package a\n{WRAPS}func run() error {{\n{STEPS}}}\n"),
    ],
    ids=["java", "go"],
)
def test_a_long_function_costs_no_more_than_its_length(rule, language, text):
    parsed = parse(SourceFile(path="long", text=text, language=language))
    started = time.process_time()
    assert not list(rule.check(parsed))
    assert time.process_time() - started < 3
