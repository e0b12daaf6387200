"""The Action's own script, run as a runner runs it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.pulls.sample import TOP, comment_about

ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())


def obeyed(log):
    """The commands that a runner would act on."""
    commands, resume = [], None
    for line in log.split("\n"):
        found = re.match(r"\s*::(\S+?)(?: .*?)?::(.*)", line) or re.search(r"##\[(\S+?)](.*)", line)
        if found and resume:
            resume = None if found[1] == resume else resume
        elif found and found[1] == "stop-commands":
            resume = found[2]
        elif found:
            commands.append(found[1])
    assert resume is None
    return commands


@pytest.fixture
def action(github, cli_env, tmp_path):
    (tmp_path / "steelyard-program").symlink_to(sys.prefix)
    given = {
        "GITHUB_REPOSITORY": "acme/shop",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        "NUMBER": "1",
        "POST": "true",
        "FAIL_ON": "",
    }

    def run(**variables):
        script = ACTION["runs"]["steps"][-1]["run"]
        return subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
            cwd=tmp_path,
            env=cli_env | given | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    return run


def test_it_posts_and_the_next_run_has_learned(github, action, tmp_path):
    done = action(FAIL_ON="high")
    assert (done.returncode, obeyed(done.stdout), len(github.project.inline)) == (1, [], 2)
    github.project.react(comment_about(github, "CWE-89"), "developer", "-1")
    assert action(FAIL_ON="high").returncode == 0
    assert json.loads((tmp_path / "steelyard/review.json").read_text())["status"] == "complete"


def test_on_a_fork_only_our_annotations_are_obeyed(github, action, push, tmp_path):
    github.read_only = True
    push({"::add-mask::a.py": TOP, "b ##[group]c.py": TOP})
    github.fail("GET", "contents/.*(add-mask|group)", 404, times=2)
    github.fail("GET", "pulls/comments$", 403)
    done = action()
    assert "\n::add-mask::a.py was not reviewed" in done.stdout
    assert (done.returncode, obeyed(done.stdout)) == (3, ["error", "notice", "warning"])
    assert "`shop.py:17`" in (tmp_path / "summary.md").read_text()
