import pytest

from examples.codebook.cards import Board
from tests.support.peer import codebook, link_codebook  # noqa: F401


@pytest.fixture
def board(codebook):  # noqa: F811
    return Board(codebook.inbox)
