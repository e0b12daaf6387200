"""Which comments silence which findings, and that a pull request's own silence none."""

import pytest

from steelyard.domain.sources import Origin
from steelyard.review.pipeline import run_review
from tests.quality.trees import tree

SQL = """def _find(cursor, name):
    cursor.execute("SELECT * FROM users WHERE name = '" + name + "'")  {}
"""
TLS = "package app\n\n{}\nvar client = tls.Config{{InsecureSkipVerify: true}} {}\n"
UNCHECKED = "package app\n\nfunc load() {{\n\tjson.Unmarshal(data, &cart) {}\n}}\n\nvar _ = load\n"
SECRET = "password = 'hunter2'  {}\n"
LOOSE = "{}\nuse(total == 2); {}\n"


def review(store, settings, path, text, changed=None):
    snapshot = tree({path: text}, origin=Origin.PULL_REQUEST if changed else Origin.FOLDER)
    files = [file.model_copy(update={"changed": changed}) for file in snapshot.files]
    return run_review(store, settings, snapshot.model_copy(update={"files": files}))


def categories(reviewed):
    return {finding.category for finding in reviewed.findings}


@pytest.mark.parametrize(
    ("path", "text", "category", "is_silenced"),
    [
        ("a.py", SQL.format("# nosec"), "sql-injection", True),
        ("a.py", SQL.format("# noqa: S608  # nosec: B608, B101 a constant"), "sql-injection", True),
        ("a.py", SQL.format("# nosemgrep"), "sql-injection", True),
        ("a.py", SQL.format("# nosec B101"), "sql-injection", False),
        ("a.py", SQL.format("# nosemgrep: open-redirect"), "sql-injection", False),
        ("a.py", SQL.format("# noqa: S608"), "sql-injection", False),
        ("a.py", SQL.format("# nosecond"), "sql-injection", False),
        ("a.py", SQL.format("# gitleaks:allow"), "sql-injection", False),
        ("a.py", "import os  # nosec\n", "unused-import", False),
        ("a.py", SECRET.format("# pragma: allowlist secret"), "hardcoded-secret", True),
        ("a.go", TLS.format("", "//nolint:lll,gosec // a test server"), "tls-unchecked", True),
        ("a.go", TLS.format("// #nosec G402 -- a test server", ""), "tls-unchecked", True),
        ("a.yml", 'password: "hunter2"  # nosec\n', "hardcoded-secret", True),
        ("a.py", "clé = 'éééééééééé'; password = 'hunter2'#nosec\n", "hardcoded-secret", True),
        ("a.go", TLS.format("/*\n * #nosec */", ""), "tls-unchecked", True),
        ("a.go", TLS.format("", "/* #nosec */"), "tls-unchecked", True),
        ("a.go", TLS.format("var a = 1 // #nosec", ""), "tls-unchecked", False),
        ("a.go", TLS.format("", "// #nosec G112"), "tls-unchecked", False),
        ("a.go", TLS.format("", "//nolint"), "tls-unchecked", False),
        ("a.go", UNCHECKED.format("//nolint: errcheck"), "swallowed-error", True),
        ("a.go", UNCHECKED.format("//nolint"), "swallowed-error", True),
        ("a.go", UNCHECKED.format("//nolint:gosec"), "swallowed-error", False),
        ("a.go", "package app\n\n//nolint:unused\nfunc spare() {}\n", "dead-code", True),
        ("a.js", LOOSE.format("// eslint-disable-next-line eqeqeq", ""), "loose-equality", True),
        ("a.js", LOOSE.format("", "// eslint-disable-line -- ids"), "loose-equality", True),
        ("a.js", LOOSE.format("", "// eslint-disable-line no-var"), "loose-equality", False),
    ],
)
def test_a_comment_silences_what_it_names(store, settings, path, text, category, is_silenced):
    assert (category not in categories(review(store, settings, path, text))) == is_silenced
    bare = text.replace("no", "on").replace("allow", "deny").replace("disable", "enable")
    assert category in categories(review(store, settings, path, bare))


@pytest.mark.parametrize(
    ("path", "text", "category"),
    [
        ("a.py", SQL.format("").replace("name = ", "mode = 'nosec' AND name = "), "sql-injection"),
        ("a.py", SQL.format("").replace("name = ", "tag = '# nosec' AND name = "), "sql-injection"),
        ("a.py", SQL.format("# see https://nosec.org"), "sql-injection"),
        ("a.py", SQL.format("# do not add 'nosec' here"), "sql-injection"),
        ("a.py", "f(\n  'é',  # nosec\n  requests.get(u, verify=False))\n", "tls-unchecked"),
        ("a.go", TLS.format("var a = `\n// #nosec`", ""), "tls-unchecked"),
        ("a.js", "use(flag == '--nolint');\n", "loose-equality"),
        ("a.js", "use(line == 'é // eslint-disable-line');\n", "loose-equality"),
        ("a.yml", 'password: "hunter2#nosec"\n', "hardcoded-secret"),
    ],
)
def test_a_string_or_a_mention_silences_nothing(store, settings, path, text, category):
    assert category in categories(review(store, settings, path, text))


@pytest.mark.parametrize(
    ("text", "category"),
    [
        (SQL.format("# nosec"), "sql-injection"),
        (SECRET.format("# gitleaks:allow"), "hardcoded-secret"),
        ("import os  # NOQA: F401\n", "unused-import"),
        ("# ruff: noqa\nimport os\n", "unused-import"),
    ],
)
def test_what_a_pull_request_adds_is_reported_and_not_obeyed(store, settings, text, category):
    reviewed = review(store, settings, "a.py", text, changed=[(1, 2)])
    assert category in categories(reviewed)
    assert ["adds a suppression comment" in note for note in reviewed.notes] == [True]


def test_what_was_there_before_a_pull_request_is_obeyed(store, settings):
    reviewed = review(store, settings, "a.py", "# ruff: noqa\nimport os\n", changed=[(2, 2)])
    assert (reviewed.findings, reviewed.notes) == ([], [])


def test_a_fix_in_a_pull_request_keeps_its_comments_as_written(store, settings):
    text = "from os import (\n    sep,\n    name,  # noqa: E501\n)\n\nprint(name)\n"
    (finding,) = review(store, settings, "a.py", text, changed=[(1, 6)]).findings
    assert finding.fix is None or "___" not in finding.fix.replacement


def test_an_allowed_secret_does_not_cover_the_next_line(store, settings):
    text = SECRET.format("# gitleaks:allow") + "password = 'hunter3'\n"
    assert [finding.line for finding in review(store, settings, "a.py", text).findings] == [2]


def test_the_same_text_is_judged_by_who_added_its_comment(store, settings):
    text = "import os  # noqa\n"
    review(store, settings, "a.py", f"{text}import re\n", changed=[(2, 2)])
    added = review(store, settings, "a.py", f"{text}import re\n", changed=[(1, 1)])
    assert "unused-import" in categories(added)
