import pytest

from tests.trust.samples import Team


@pytest.fixture
def team(store, settings):
    return Team(store, settings)
