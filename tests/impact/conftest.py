from tests.support.peer import codebook, link_codebook  # noqa: F401
