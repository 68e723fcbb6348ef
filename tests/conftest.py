"""Tests share one real server, and each works in a project of its own."""

import os
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

from tests.support.api import Api  # noqa: E402
from tests.support.fake_endpoints import FakeEndpoint  # noqa: E402
from tests.support.forked import run_forked  # noqa: E402
from tests.support.postgresql import shared_postgresql  # noqa: E402
from tests.support.server import DATABASE, Server, clean_environment, compile_product  # noqa: E402
from tests.support.site import Site  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"
# Long tests start first and quick ones come last, so that no worker is left waiting for another at the end.
_FIRST = ("web/test_every_page", "test_wheel", "docs/", "drill/", "serve/", "verification/", "web/test_journey")
_LAST = ("rules/", "scorers/", "stats/")
# A refused form, which tests provoke, and a request that a newer one replaced. One that fails logs htmx:sendError.
_HARMLESS_IN_CONSOLE = re.compile("status of 4|^htmx:(afterRequest|sendAbort),")
_QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-sync",
    "--disable-quic",
]


def pytest_sessionstart():
    compile_product()


def pytest_collection_modifyitems(items):
    def place(item):
        path = item.nodeid.removeprefix("tests/")
        return path.startswith(_LAST) - path.startswith(_FIRST)

    items.sort(key=place)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("The public data sets in ../shared/data are absent.")
    return SHARED_DATA


@pytest.fixture(scope="session")
def postgresql():
    return shared_postgresql()


@pytest.fixture(scope="session")
def server_on(request, tmp_path_factory):
    """The shared server on `sqlite` or `postgresql`, started on first use. It may call the tests' own mocks."""
    servers = {}

    def shared(database):
        if database not in servers:
            folder = tmp_path_factory.mktemp(database)
            servers[database] = Server(folder, "--allow-host", "127.0.0.1", database=database)
            request.session.addfinalizer(servers[database].stop)
        return servers[database]

    return shared


@pytest.fixture
def server(server_on):
    return server_on(DATABASE)


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts a server that only this test uses, to crash or to configure. Takes Server's arguments."""
    servers = []

    def start(*arguments, **options):
        servers.append(Server(tmp_path_factory.mktemp("server"), *arguments, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.discard()


@pytest.fixture
def actor(server):
    return server.new_project()


@pytest.fixture
def api(server, actor):
    """An admin's key. `api.as_role` gives the others."""
    return Api(server, actor)


@pytest.fixture(params=["sqlite", "postgresql"])
def api_on_both(request, server_on):
    server = server_on(request.param)
    return Api(server, server.new_project())


@pytest.fixture
def stranger(server):
    """An admin's key for another organization's project."""
    return Api(server, server.new_project())


@pytest.fixture
def site(server, actor):
    """A signed-in admin of the same project as `api`."""
    return Site(server, actor)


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


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    # As long as an action waits. The usual five seconds are too few on a busy machine.
    expect.set_options(timeout=30_000)

    found = map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))
    chromium = os.environ.get("CHROMIUM") or next(filter(None, found), None)
    assert chromium, "Chromium is not on PATH. scripts/test installs it, or set CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET_CHROMIUM)


@pytest.fixture
def anonymous_page(browser):
    """A Chromium tab. The test fails if a page throws or breaks the content security policy."""
    context, problems = browser.new_context(viewport={"width": 1280, "height": 800}), []
    page = context.new_page()
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    yield page
    context.close()
    assert [problem for problem in problems if not _HARMLESS_IN_CONSOLE.search(problem)] == []


@pytest.fixture
def page(anonymous_page, site):
    """A Chromium tab signed in as `site`. Go to `site.url(path)`."""
    cookies = [{"name": cookie.name, "value": cookie.value, "url": site.server.url} for cookie in site.session.cookies]
    anonymous_page.context.add_cookies(cookies)
    return anonymous_page


@pytest.fixture
def evalbook(tmp_path):
    """Runs the command in a forked process, in tmp_path, with its own data folder. Keywords are its environment."""

    def run(*arguments, **environment):
        environment = clean_environment(**{"EVALBOOK_DATA_DIR": tmp_path / "data"} | environment)
        return run_forked(list(map(str, arguments)), tmp_path, environment)

    return run
