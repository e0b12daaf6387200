"""Code with known faults, and shorthands for reviewing it."""

import json

INJECTION = '''\
def find_user(cursor, name):
    """Find a user."""
    cursor.execute("SELECT * FROM users WHERE name = '" + name + "'")
'''
SECOND_INJECTION = INJECTION.replace("user", "order")
CLEAN = '"""A module."""\n\nLIMIT = 1\n'
FAULTY = f'"""Users."""\n\nimport os\n\n\n{INJECTION}'


def reviewed(cli, *arguments, expect=0, **options):
    done = cli("review", "--format", "json", *arguments, **options)
    assert done.returncode == expect, done.stderr
    return json.loads(done.stdout)


def injections(review):
    return [finding for finding in review["findings"] if finding["cwe"] == "CWE-89"]
