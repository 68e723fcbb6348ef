import os

import pytest


@pytest.fixture(scope="session")
def library_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("library") / "data"


@pytest.fixture(autouse=True)
def _own_data_folder(monkeypatch, library_folder):
    for name in [name for name in os.environ if name.startswith("EVALBOOK_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("EVALBOOK_DATA_DIR", str(library_folder))
