import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from steelyard.providers.errors import ModelError, ModelUnusableError
from steelyard.providers.roster import Roster
from tests.providers.asking import GOOD, PROMPT, ask, with_environment, with_models
from tests.standins import coding_program
from tests.support.waiting import wait_until


class Program:
    """PATH holds only the stand-in, so that a real program can never be started."""

    def __init__(self, name, folder, settings):
        self.name, self.log, self.settings = name, folder / "log", settings
        self.folder = folder / "bin"
        self.folder.mkdir()
        script = self.folder / name
        command = f'"{sys.executable}" -S "{coding_program.__file__}" {name}'
        script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        script.chmod(0o755)

    def replying(self, reply, path=None, **fields):
        variables = {"STANDIN_REPLY": reply, "STANDIN_LOG": str(self.log)}
        settings = with_environment(self.settings, PATH=path or str(self.folder), **variables)
        return with_models(settings, provider=f"{self.name}-cli", **fields)

    @property
    def runs(self):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [json.loads(line) for line in lines]


@pytest.fixture(params=["claude", "codex"])
def program(request, tmp_path, settings):
    return Program(request.param, tmp_path, settings)


def test_it_is_run_locked_down_with_the_prompt_on_standard_input(program):
    assert ask(program.replying(json.dumps(GOOD))) == ["one"]
    assert ask(program.replying(json.dumps(GOOD), model="large")) == ["one"]
    plain, named = program.runs
    assert "List its faults." in plain["prompt"]
    assert "--model" not in plain["arguments"]
    assert "--model large" in " ".join(named["arguments"])


def test_being_signed_out_fails_at_once(program):
    with pytest.raises(ModelUnusableError, match="Not logged in"):
        ask(program.replying("ERROR: Not logged in"))
    assert len(program.runs) == 1


def test_another_error_is_retried_and_never_an_answer(program):
    with pytest.raises(ModelError, match="overloaded"):
        ask(program.replying('ERROR: overloaded {"findings": []}'))
    assert len(program.runs) == 3


def test_a_program_in_the_reviewed_tree_is_not_found(program, monkeypatch):
    monkeypatch.chdir(program.folder)
    with pytest.raises(ModelUnusableError, match="not on PATH"):
        ask(program.replying(json.dumps(GOOD), path="."))


def test_cancelling_ends_the_program(program):
    with ThreadPoolExecutor() as pool, Roster(program.replying("hang")) as roster:
        call = pool.submit(roster.for_role("coder").ask, PROMPT)
        wait_until(lambda: program.runs)
    assert "cancelled" in str(call.exception())
    with pytest.raises(ProcessLookupError):
        os.kill(program.runs[0]["pid"], 0)
