"""Every page, in a real browser. Pages are found by their links, so a new one is covered as soon as it exists."""

import re
from operator import itemgetter

import pytest
from playwright.sync_api import expect

from evalbook.accounts.invitations import invite
from tests.support.accessibility import PHONE, problems_of, problems_on_a_phone, watch
from tests.support.api import Api
from tests.support.crawl import crawl, demo_actor, route_of
from tests.support.everything import fill_with_everything
from tests.support.fake_endpoints import FakeEndpoint
from tests.support.online import POLITE
from tests.support.server import Server
from tests.support.site import Site

LONG_NAME = "customer_support_assistant_regression_checks_for_refunds"
NOT_VISITED = {
    "static": "a file",
    "stylesheet.stylesheet": "a file",
    "healthz": "JSON",
    "datasets.export": "a download",
    "suites.export": "a download",
    "review.export": "a download",
    "reports.export": "a download",
    "reports.bundle": "a download",
    "reports.report_json": "a download",
    "reports.public_key": "a download",
    "home.start": "a redirect",
    "settings.start": "a redirect",
    "single_sign_on.callback": "a redirect from an identity provider",
}
# Sent with every field empty.
REFUSED_FORMS = (
    "settings/keys",
    "settings/runners",
    "settings/models/new",
    "suites/new",
    "impact/legacy",
)


def find_pages(server, far_end):
    """The demo's pages, and those that need more than it has, such as a peer or a second version of a suite."""
    demo = Site(server, demo_actor(server))
    api = Api(server, server.new_project())
    ids = fill_with_everything(api, LONG_NAME, far_end)
    suite = api.create_suite(checks=[POLITE])
    api.post(f"suites/{suite['id']}/versions", {"checks": [POLITE | {"min_pass_rate": 0.5}]})
    filled, trace = Site(server, api.actor), f"trace_id={ids['trace_id']}"
    with server.app.app_context():
        invitation = f"/join/{invite(api.actor, 'viewer')}"
    # Forms lead to these, and links do not.
    after_forms = (f"traces/replay?{trace}", f"traces/add?{trace}", f"traces/added/{ids['dataset_id']}/1")
    crawls = ((filled, (f"suites/{suite['id']}/versions", *after_forms)), (demo, ("/welcome",)))
    pages = [(page, route, site) for site, starts in crawls for route, page in crawl(site, *starts).items()]
    found = {route: (site, page.url) for page, route, site in sorted(pages, key=itemgetter(0))}
    return found | {route_of(server, path): (None, server.url + path) for path in ("/sign-in", invitation)}, filled


@pytest.fixture(scope="module")
def demo_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("demo"), "--demo", "--workers", "1", "--allow-host", "127.0.0.1")
    yield server
    server.stop()


def visit(page, site, url):
    """`site` is who is signed in, if anyone."""
    wanted = {one.name: one.value for one in site.session.cookies} if site else {}
    if getattr(page, "visitor", "nobody yet") is not site:
        # A page that polls must be gone before its session is.
        page.goto("about:blank")
        page.context.clear_cookies()
        page.context.add_cookies([{"name": name, "value": wanted[name], "url": site.server.url} for name in wanted])
        page.visitor = site
    return page.goto(url).status


@pytest.fixture
def tab(anonymous_page):
    watch(anonymous_page)
    return anonymous_page


@pytest.mark.slow
def test_every_page_is_accessible_fits_a_phone_and_logs_no_error(demo_server, tab):
    far_end, problems = FakeEndpoint(lambda _: {"output": "fine", "card_id": 1}), []
    try:
        pages, filled = find_pages(demo_server, far_end)
    finally:
        far_end.stop()
    tab.on("console", lambda message: message.type == "error" and problems.append(f"{tab.url}: {message.text}"))

    for site, url in sorted(pages.values(), key=itemgetter(1)):
        assert visit(tab, site, url) == 200, url
        problems += [f"{url}: {problem}" for problem in problems_of(tab)]

    assert not problems, "\n".join(problems)
    unreached = {
        rule.endpoint
        for rule in demo_server.app.url_map.iter_rules()
        if "GET" in rule.methods and not re.match(r"(/project)?/api/", rule.rule) and rule.rule not in pages
    }
    assert unreached == NOT_VISITED.keys(), "Link to the new page, or say in NOT_VISITED why it is none."
    # No link may lead a viewer to a refusal.
    assert len(crawl(filled.as_role("viewer"))) > len(pages) / 2


def test_empty_pages_refusals_and_refused_forms_are_as_accessible(tab, site):
    problems, viewer = [], site.as_role("viewer")

    def look():
        problems.extend(f"{tab.url}: {problem}" for problem in problems_on_a_phone(tab))

    def send_empty(told="[aria-invalid=true]:focus"):
        form = tab.locator("main form[method=post]:has([required], [name=name])").first
        with tab.expect_response(lambda response: response.request.method == "POST") as answer:
            form.evaluate("""form => { form.noValidate = true; form.requestSubmit(form.querySelector(".primary")); }""")
        assert 400 <= answer.value.status < 500, tab.url
        expect(tab.locator(told).first).to_be_visible()
        tab.wait_for_load_state()
        look()

    visit(tab, site, site.url(""))
    for path in tab.locator("#menu nav a").evaluate_all("links => links.map((link) => link.pathname)"):
        assert visit(tab, site, site.url(path)) == 200
        look()
    for path in REFUSED_FORMS:
        visit(tab, site, site.url(path))
        send_empty()
    for path, status in (("", 200), ("gates", 200), ("settings/keys", 403), ("reports/0", 404), ("/nowhere", 404)):
        assert visit(tab, viewer, site.url(path)) == status
        look()
    for visitor, path in ((site, "datasets/new"), (None, "/sign-in")):
        visit(tab, visitor, site.url(path))
        send_empty("[role=alert]")

    assert not problems, "\n".join(problems)


def test_the_checks_notice_a_faulty_page(tab, site):
    visit(tab, site, site.url(""))
    tab.evaluate("""() => {
      const rows = `<ul>${"<li><a href=/>Fine</a>".repeat(5)}<li><a href=/></a></ul>`;
      const faults = `<input tabindex=-1><svg width=900></svg>${rows}`;
      document.querySelector("main").insertAdjacentHTML("beforeend", faults);
      document.querySelector("h1").style.color = "light-dark(black, #222)";
      document.querySelector("main a").style.outline = "none";
    }""")

    found = {problem.split(" (")[0] for problem in problems_of(tab)}

    always = ("label", "link-name", "no visible focus", "out of the Tab order")
    in_both = {f"{theme}, {fault}" for theme in ("light", "dark") for fault in always}
    assert found == in_both | {"dark, color-contrast", "dark, scrolls sideways"}


def test_the_keyboard_skips_the_menu_and_opens_it_on_a_phone(tab, site):
    def press(*keys):
        for key in keys:
            tab.keyboard.press(key)
        return tab.locator(":focus")

    visit(tab, site, site.url(""))
    expect(press("Tab", "Enter", "Tab")).to_have_text("Upload a dataset")

    tab.set_viewport_size(PHONE)
    tab.goto(site.url("reports"))
    expect(tab.get_by_role("navigation", name="Main")).to_be_hidden()
    expect(press("Tab", "Tab", "Tab", "Enter", "Tab", "Escape", "Tab")).to_have_text("Menu")
    expect(press("Enter", "Tab", "Tab")).to_have_text("Suites")
    assert tab.evaluate("findings(false)") == []
    expect(press("Escape")).to_have_text("Menu")


def test_the_focus_stays_on_its_control_when_a_page_refreshes_itself(page, site, api):
    for name in ("first", "second"):
        api.post("runners", {"name": name})
    page.goto(site.url("settings/runners"))
    revoke = page.get_by_role("row", name="second").get_by_role("button")
    revoke.focus()

    revoke.element_handle().wait_for_element_state("hidden")

    expect(revoke).to_be_focused()
