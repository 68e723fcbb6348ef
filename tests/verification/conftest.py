from types import SimpleNamespace

import pytest

from tests.support.api import Api
from tests.support.runner import Repository, Runner
from tests.support.server import DATABASE

SMALL_LIMITS = ("--memory-mb", 150, "--processes", 30, "--disk-mb", 5, "--output-mb", 1)


@pytest.fixture(scope="session")
def bench(server_on, tmp_path_factory):
    """A project with a repository and an isolated runner, for the tests that disturb neither."""
    server, folder = server_on(DATABASE), tmp_path_factory.mktemp("bench")
    api = Api(server, server.new_project())
    repository = Repository(folder / "api", api)
    root = repository.commit({"README": "root"})

    def results(checks, commit=root, base=None):
        """Run a gate, and return each check's result by its id."""
        suite = api.create_suite(checks=checks, modes=["release_gate"])
        (case,) = api.cases(api.evaluate(suite, mode="release_gate", subject=repository.subject(commit, base)))
        return {result["check"]: result for result in case["results"]}

    # With many slots, results reach the server in batches, which costs it far less.
    with Runner(api, folder, *SMALL_LIMITS, "--slots", 12) as runner:
        yield SimpleNamespace(api=api, repository=repository, runner=runner, root=root, results=results)
