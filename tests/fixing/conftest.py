import pytest

from tests.fixing.project import Project


@pytest.fixture
def project(repo, store, settings):
    return Project(repo, store, settings)
