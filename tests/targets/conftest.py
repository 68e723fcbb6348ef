import pytest

from tests.support.fake_endpoints import FakeEndpoint


@pytest.fixture
def endpoint():
    """Starts a FakeEndpoint."""
    started = []

    def start(*arguments, **options):
        started.append(FakeEndpoint(*arguments, **options))
        return started[-1]

    yield start
    for fake in started:
        fake.stop()
