import pytest

from tests.support.gates import gate_suite
from tests.support.peer import codebook, link_codebook  # noqa: F401


@pytest.fixture
def suite(api):
    return gate_suite(api)
