"""The real `steelyard serve` and `steelyard-worker`, on a loopback port of their own."""

import contextlib
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from tests.support.waiting import wait_until


@dataclass
class RunningServer:
    process: subprocess.Popen
    address: str  # as printed, with the token
    log: Path

    def __post_init__(self):
        parts = urlsplit(self.address)
        self.url = f"http://{parts.netloc}"
        self.port = parts.port
        self.token = parse_qs(parts.query).get("token", [None])[0]
        self._clients = []
        self.client = self.client_with(self.token)
        self.stranger = self.client_with(None)

    def client_with(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers=headers,
            timeout=120,
            trust_env=False,
            verify=False,
        )
        self._clients.append(client)
        return client

    def wait_for_worker(self):
        wait_until(lambda: self.stranger.get("/health").json()["workers"])

    def close(self):
        for client in self._clients:
            client.close()


@contextlib.contextmanager
def running(command, env, cwd=None):
    """Gives the process and the file that holds its standard error."""
    with (
        tempfile.NamedTemporaryFile(prefix="steelyard-log-") as log,
        subprocess.Popen(
            [*map(str, command)],
            env=env,
            cwd=cwd,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process, Path(log.name)
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()


@contextlib.contextmanager
def serving(env, *arguments, cwd=None, port=0):
    with running(["steelyard", "serve", "--port", port, *arguments], env, cwd) as (process, log):
        line = process.stdout.readline()
        assert "http://" in line, log.read_text()
        with contextlib.closing(RunningServer(process, line.split()[-1], log)) as server:
            yield server


def events_of(response):
    """The records of a stream of server-sent events, as they come."""
    assert response.status_code == 200
    return (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


@pytest.fixture
def server(cli_env, tmp_path):
    with serving(cli_env, cwd=tmp_path) as started:
        yield started
