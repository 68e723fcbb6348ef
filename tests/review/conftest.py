from tests.targets.conftest import endpoint

__all__ = ["endpoint"]
