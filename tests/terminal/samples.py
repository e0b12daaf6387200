"""Code with known faults, made-up reviews, and shorthands for reviewing."""

import json
from datetime import UTC, datetime

from steelyard.domain.findings import Finding
from steelyard.domain.reviews import FileReport, Review

INJECTION = '''\
def find_user(cursor, name):
    """Find a user."""
    cursor.execute("SELECT * FROM users WHERE name = '" + name + "'")
'''
SECOND_INJECTION = INJECTION.replace("user", "order")
CLEAN = '"""A module."""\n\nLIMIT = 1\n'
FAULTY = f'"""Users."""\n\nimport os\n\n\n{INJECTION}'
HOSTILE = (
    "<script>alert(1)</script>\x1b]0;x\x07\x9b2J\u202e\r```\n# ![i](http://e/x) @all [red]{{7*7}}"
)


def finding(**fields):
    defaults = {
        "id": "abc123",
        "path": "app.py",
        "line": 3,
        "end_line": 3,
        "symbol": "",
        "reviewer": "security",
        "reviewers": ["security"],
        "votes": [],
        "severity": "high",
        "rule": "sql-injection",
        "category": "sql-injection",
        "cwe": "CWE-89",
        "message": "SQL is built from text",
        "explanation": "Pass it as a parameter.",
        "snippet": "    run(sql + name)",
    }
    return Finding(**defaults | fields)


def review(*findings, **fields):
    defaults = {
        "id": "r1",
        "repo": "example",
        "origin": "folder",
        "title": "project",
        "created_at": datetime(2026, 1, 1, tzinfo=UTC),
        "status": "complete",
        "files": [FileReport(path="app.py", status="reviewed")],
    }
    return Review(**defaults | fields, findings=list(findings))


def reviewed(cli, *arguments, expect=0, **options):
    done = cli("review", "--format", "json", *arguments, **options)
    assert done.returncode == expect, done.stderr
    return json.loads(done.stdout)


def injections(report):
    return [finding for finding in report["findings"] if finding["cwe"] == "CWE-89"]
