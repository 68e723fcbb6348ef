from tests.targets.conftest import endpoint  # noqa: F401
