import pytest

from tests.jobs.scripted import scripted_server
from tests.server.conftest import checkpoint  # noqa: F401 (a fixture)
from tests.server.harness import TINY, serve


@pytest.fixture(scope="session")
def tiny():
    """A real server, with a filter that random weights can pass."""
    options = ["--candidates", 2, "--max-tokens", 4, "--max-queries", 0, "--safety-threshold", 0]
    with serve("--model", TINY, "--threads", 1, *options) as server:
        yield server


@pytest.fixture
def scripted():
    with scripted_server() as server:
        yield server
