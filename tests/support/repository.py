"""A real git repository for a test to fill."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

_AUTHOR = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")


@dataclass
class Repository:
    path: Path

    @classmethod
    def create(cls, path):
        path.mkdir(parents=True, exist_ok=True)
        repository = cls(path)
        repository.git("init", "--initial-branch=main")
        return repository

    def git(self, *arguments):
        return subprocess.run(
            ["git", *_AUTHOR, *map(str, arguments)],
            cwd=self.path,
            check=True,
            capture_output=True,
            text=True,
        ).stdout.strip()

    def write(self, path, content):
        file = self.path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def commit(self, message="Change"):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")
