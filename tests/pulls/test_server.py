import hashlib
import hmac
import json

import pytest

from tests.pulls.sample import CHANGED, REPO, TOP, comment_about
from tests.support.server import serving
from tests.support.waiting import wait_until

SECRET = "webhook-secret"


@pytest.fixture
def served(github, cli_env):
    environment = cli_env | {
        "STEELYARD_WEBHOOK_SECRET": SECRET,
        "STEELYARD_GITHUB__WEBHOOK_POSTS": "true",
        "STEELYARD_GITHUB__SYNC_MINUTES": "0.02",
    }
    with serving(environment) as server:
        yield server


def deliver(server, head, delivery, secret=SECRET, event="pull_request"):
    pull = {"number": 1, "head": {"sha": head}}
    payload = {
        "action": "synchronize",
        "pull_request": pull,
        "repository": {"full_name": "acme/shop"},
    }
    body = json.dumps(payload).encode()
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    headers = {
        "X-Hub-Signature-256": f"sha256={signature}",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": delivery,
    }
    return server.stranger.post("/webhooks/github", content=body, headers=headers)


def test_a_push_is_reviewed_once_and_its_verdicts_come_in_on_schedule(github, served, repo, push):
    stale, head = repo.git("rev-parse", "HEAD"), push({"later.py": TOP})
    assert deliver(served, head, "forged", secret="guess").status_code == 403
    assert deliver(served, head, "ping", event="ping").json() == {"status": "ignored"}
    answers = [deliver(served, *sent) for sent in ((stale, "a"), (head, "b"), (head, "b"))]
    assert [answer.json()["status"] for answer in answers] == ["queued", "queued", "redelivered"]
    wait_until(lambda: github.project.conversation)
    github.project.react(comment_about(github, "CWE-89"), "developer", "+1")
    wait_until(lambda: served.client.get(f"/agents/weights?repo={REPO}").json()["security"] > 1)
    assert [review["commit"] for review in served.client.get("/reviews").json()] == [head]


def test_the_api_reviews_a_pull_request_and_posts_nothing(github, served):
    def finished(url):
        source = {"kind": "pull-request", "url": url}
        path = f"/reviews/{served.client.post('/reviews', json={'source': source}).json()['id']}"
        wait_until(lambda: served.client.get(path).json()["status"] != "running")
        return path, served.client.get(path).json()

    path, review = finished("https://github.example/acme/shop/pull/1")
    assert (review["status"], review["repo"], len(review["findings"])) == ("complete", REPO, 2)
    assert served.client.get(f"{path}/source?path=shop.py").json()["text"] == CHANGED
    assert "no pull request acme/shop#2" in finished("acme/shop#2")[1]["missing"][0]
    assert {method for method, _, _ in github.requests} == {"GET"}
