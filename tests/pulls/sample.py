"""The code of the pull request that these tests review."""

PULL = "acme/shop#1"
REPO = "github.example/acme/shop"
TOP = '"""The shop."""\n'
OLD_FAULT = '''

def find_order(cursor, number):
    """Finds one order."""
    cursor.execute("SELECT * FROM orders WHERE id = " + number)
    row = cursor.fetchone()
    if row is None:
        raise LookupError(number)
    return row
'''
NEW_FAULT = '''

def find_customer(cursor, name):
    """Finds one customer."""
    cursor.execute("SELECT * FROM customers WHERE name = " + name)
    return cursor.fetchone()
'''
BASE = TOP + OLD_FAULT
CHANGED = TOP + "\nimport os\n" + OLD_FAULT + NEW_FAULT


def places(review):
    return sorted((found.path, found.line, found.category) for found in review.findings)


def comment_about(github, rule):
    return next(it for it in github.project.inline if rule in it["body"])
