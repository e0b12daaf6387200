"""Finds the command that runs a tree's tests. Finding it runs nothing."""

import json
import shlex
from pathlib import Path

from steelyard.domain.settings import Settings
from steelyard.workspace.approvals import is_approved
from steelyard.workspace.tree import Tree

APPROVAL = "tests"

_VENVS = (".venv", "venv", "env")
_PYTHON_TESTS = ("test_*.py", "*_test.py")
_PYTEST_SECTIONS = {
    "pyproject.toml": b"[tool.pytest",
    "setup.cfg": b"[tool:pytest]",
    "tox.ini": b"[pytest]",
}


def usual_test_command(root: Path, settings: Settings) -> str | None:
    """The one that is configured, else the detected one if the user has approved it."""
    if settings.fix.test_command:
        return settings.fix.test_command
    found = detect_test_command(root)
    return found if found and is_approved(settings.folders, root, APPROVAL, found) else None


def unapproved_test_command(root: Path, settings: Settings) -> str | None:
    return None if usual_test_command(root, settings) else detect_test_command(root)


def detect_test_command(root: Path) -> str | None:
    """For a tree in several languages, one command runs the tests of each."""
    tree = Tree(root, {})
    found = [
        _pytest(tree),
        (root / "go.mod").is_file() and "go test ./...",
        _has_npm_tests(tree) and "npm test",
        (root / "Cargo.toml").is_file() and "cargo test --no-fail-fast",
        (root / "pom.xml").is_file()
        and f"{'./mvnw' if (root / 'mvnw').is_file() else 'mvn'} -B test",
    ]
    return " && ".join(command for command in found if command) or None


def _pytest(tree: Tree) -> str | None:
    root = tree.root
    configured = (root / "pytest.ini").is_file() or any(
        section in (tree.read_if_present(name) or b"") for name, section in _PYTEST_SECTIONS.items()
    )
    places = ("", "test/**/", "tests/**/", "*/", "*/tests/", "src/*/tests/")
    if not (configured or any(any(root.glob(p + name)) for p in places for name in _PYTHON_TESTS)):
        return None
    pythons = (f"{venv}/bin/python" for venv in _VENVS if (root / venv / "pyvenv.cfg").is_file())
    return f"{shlex.quote(next(pythons, 'python3'))} -m pytest"


def _has_npm_tests(tree: Tree) -> bool:
    try:
        script = json.loads(tree.read_if_present("package.json") or "")["scripts"]["test"]
    except (ValueError, KeyError, TypeError):
        return False
    return bool(script) and "no test specified" not in str(script)
