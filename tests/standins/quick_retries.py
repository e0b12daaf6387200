"""A fixture for tests that make models fail."""

import pytest

from steelyard.providers import endpoints, line


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(line, "FIRST_WAIT_SECONDS", 0.002)
    # A later stand-in may get the same port, and must not inherit what was learned of this one.
    endpoints._endpoint_at.cache_clear()
