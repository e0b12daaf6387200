"""Code with known findings, and the calls that most tests start with."""

import uuid

from tests.support.server import events_of

CODE = '''import os


def find_user(cursor, name):
    """Looks a user up."""
    cursor.execute("SELECT * FROM users WHERE name = '" + name + "'")
    return cursor.fetchone()
'''


def analyze(client, **fields):
    body = {"language": "python", "code": CODE, "repo": uuid.uuid4().hex} | fields
    response = client.post("/analyze", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def finding_of(review, category):
    return next(finding for finding in review["findings"] if finding["category"] == category)


def click(client, review, category="sql-injection", **fields):
    ids = {"review_id": review["id"], "finding_id": finding_of(review, category)["id"]}
    return client.post("/feedback", json=ids | {"accepted": True} | fields)


def finished(client, started, kind="reviews"):
    """Follows a review or a fix run to its end. Gives it, and the events on the way."""
    assert started.status_code == 202, started.text
    place = f"/{kind}/{started.json()['id']}"
    with client.stream("GET", f"{place}/events") as stream:
        events = list(events_of(stream))
    return client.get(place).json(), events
