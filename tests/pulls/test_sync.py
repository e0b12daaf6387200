import dataclasses

import pytest

from steelyard.learning.activity import activity
from steelyard.learning.dashboard import dashboard, weights
from tests.pulls.sample import CHANGED, REPO, comment_about


@pytest.fixture
def posted(github, review):
    review(post=True)
    return comment_about(github, "CWE-89"), comment_about(github, "F401")


def verdicts(review):
    return {found.category: found.verdict for found in review().findings}


def test_thumbs_count_once_and_only_with_write_access(github, posted, review, cli, store):
    injection, unused = posted
    github.project.react(injection, "developer", "+1")
    github.project.react(injection, "visitor", "-1")
    github.project.react(unused, "maintainer", "-1")
    github.project.react(unused, "developer", "eyes")
    assert "2 new verdicts" in cli("sync").stdout
    assert "0 new verdicts" in cli("sync").stdout
    assert verdicts(review) == {"sql-injection": "accepted", "unused-import": "rejected"}
    assert {it.entry.person for it in activity(store).items} == {"developer", "maintainer"}


def test_a_removed_reaction_undoes_its_verdict(github, posted, sync, store, settings):
    reaction = github.project.react(posted[0], "developer", "-1")
    sync()
    assert weights(store, settings, REPO)["security"] < 1
    github.project.reactions.remove(reaction)
    assert sync().undone == 1
    assert weights(store, settings, REPO)["security"] == 1


def test_a_reply_is_a_verdict_with_its_reason(github, posted, sync, review, store):
    injection, unused = posted
    github.project.react(unused, "developer", "+1")
    github.project.reply(unused, "developer", "/steelyard reject It is re-exported.\r\n")
    github.project.react(unused, "developer", "-1")
    github.project.reply(injection, "visitor", "/steelyard reject")
    github.project.reply(injection, "developer", "> /steelyard reject\n\nNot sure.")
    assert sync().verdicts == 1
    assert verdicts(review) == {"sql-injection": None, "unused-import": "rejected"}
    assert activity(store).items[0].entry.note == "It is re-exported."


@pytest.mark.parametrize(("person", "expected"), [("developer", 1), ("visitor", 0), (None, 0)])
def test_an_applied_suggestion_is_an_accept(github, posted, sync, push, person, expected):
    commit = push({"shop.py": CHANGED.replace("import os\n", "")})
    github.project.applied_by[commit] = (person, github.project.now())
    assert sync().verdicts == expected


@pytest.mark.parametrize(
    ("line", "addressed"),
    [
        ('name = ?", (name,))', 1),
        ('name LIKE " + name)', 0),
        ('name = " + name)  # steelyard: ignore', 0),
        ('name = " + name)', 0),
    ],
)
def test_a_finding_mended_by_the_merge_is_weaker_evidence(
    github, posted, sync, push, store, settings, line, addressed
):
    push({"shop.py": CHANGED.replace('name = " + name)', line)})
    assert sync().addressed == 0
    github.project.merged.add(1)
    report = sync()
    assert (report.addressed, report.verdicts) == (addressed, 0)
    assert sync("acme/shop#1").addressed == 0
    assert (weights(store, settings, REPO)["security"] > 1) == bool(addressed)
    shown = dashboard(store, settings, REPO).totals
    assert (shown.posted, shown.addressed) == (2, addressed)


def test_an_empty_store_rebuilds_trust_from_the_repository(github, posted, sync, store, settings):
    github.project.react(posted[0], "developer", "+1")
    github.project.reply(posted[1], "maintainer", "/steelyard reject")
    sync()
    empty = store.settings.model_copy(update={"prefix": f"{store.settings.prefix}-2"})
    other = dataclasses.replace(store, settings=empty)
    assert sync("acme/shop", into=other).verdicts == 2
    assert weights(other, settings, REPO) == weights(store, settings, REPO)


def test_a_failure_is_reported_and_undoes_nothing(github, posted, sync, cli, review):
    github.project.react(posted[0], "developer", "+1")
    sync()
    github.fail("GET", "reactions$", 403)
    done = cli("sync")
    assert (done.returncode, "acme/shop#1" in done.stderr) == (3, True)
    assert verdicts(review)["sql-injection"] == "accepted"
