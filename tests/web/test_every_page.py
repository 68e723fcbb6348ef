"""Every page, in a real browser. Pages are found by their links, so a new one is covered as soon as it exists."""

import re
from operator import itemgetter

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from evalbook.accounts.invitations import invite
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
_SERIOUS_FINDINGS = """async () => {
  // `region` is slow, and never serious.
  const rules = { region: { enabled: false } };
  const { violations } = await axe.run({ rules, resultTypes: ["violations"], preload: false, iframes: false });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id} (${nodes.length}): ${nodes[0].target} ${nodes[0].html.slice(0, 150)}`);
}"""
_OPEN_ONE_OF_EACH_KIND = """async () => {
  const closed = document.querySelectorAll("main details:not([open], :has(> .popover))");
  for (const [first] of Map.groupBy(closed, (one) => one.className).values()) first.open = true;
}"""
_SETTLE = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  do await frame().then(frame);
  while (document.querySelector(".htmx-request, .htmx-settling"));
}"""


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
    return found | {route_of(server, path): (None, server.url + path) for path in ("/sign-in", invitation)}


@pytest.fixture(scope="module")
def demo_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("demo"), "--demo", "--workers", "1", "--allow-host", "127.0.0.1")
    yield server
    server.stop()


def visit(page, site, url):
    # A page that polls must be gone before its session is.
    page.goto("about:blank")
    page.context.clear_cookies()
    if site:
        page.context.add_cookies(
            [{"name": one.name, "value": one.value, "url": site.server.url} for one in site.session.cookies]
        )
    page.set_viewport_size({"width": 1280, "height": 800})
    page.emulate_media(color_scheme="light")
    assert page.goto(url).ok, url


def problems_of(page):
    """Light and wide, then dark and as narrow as a phone."""
    for script in (_OPEN_ONE_OF_EACH_KIND, AXE_SCRIPT, _SETTLE):
        page.evaluate(script)
    problems = [f"light, {finding}" for finding in page.evaluate(_SERIOUS_FINDINGS)]
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.evaluate(_SETTLE)
    problems += [f"dark, {finding}" for finding in page.evaluate(_SERIOUS_FINDINGS)]
    if (width := page.evaluate("document.documentElement.scrollWidth")) > 390:
        problems.append(f"scrolls sideways to {width} px")
    return problems


def test_every_page_is_accessible_fits_a_phone_and_logs_no_error(demo_server, anonymous_page):
    page, far_end, problems = anonymous_page, FakeEndpoint(lambda _: {"output": "fine", "card_id": 1}), []
    try:
        pages = find_pages(demo_server, far_end)
    finally:
        far_end.stop()
    page.on("console", lambda message: message.type == "error" and problems.append(f"{page.url}: {message.text}"))

    for site, url in pages.values():
        visit(page, site, url)
        problems += [f"{url}: {problem}" for problem in problems_of(page)]

    assert not problems, "\n".join(problems)
    unreached = {
        rule.endpoint
        for rule in demo_server.app.url_map.iter_rules()
        if "GET" in rule.methods and not re.match(r"(/project)?/api/", rule.rule) and rule.rule not in pages
    }
    assert unreached == NOT_VISITED.keys(), "Link to the new page, or say in NOT_VISITED why it is none."


def test_the_checks_notice_a_faulty_page(page, site):
    visit(page, site, site.url(""))
    page.evaluate("""() => {
      document.querySelector("main").insertAdjacentHTML("beforeend", "<input><svg width='900'></svg>");
      document.querySelector("h1").style.color = "light-dark(black, #222)";
    }""")

    found = [problem.split(" (")[0].split(" to ")[0] for problem in problems_of(page)]

    assert found == ["light, label", "dark, color-contrast", "dark, label", "scrolls sideways"]


def test_the_keyboard_skips_the_menu_and_opens_it_on_a_phone(page, site):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.locator(":focus")

    page.goto(site.url(""))
    expect(press("Tab", "Enter", "Tab")).to_have_text("Upload a dataset")

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(site.url("reports"))
    expect(page.get_by_role("navigation", name="Main")).to_be_hidden()
    expect(press("Tab", "Tab", "Tab", "Enter", "Tab", "Escape", "Tab")).to_have_text("Menu")
    expect(press("Enter", "Tab", "Tab")).to_have_text("Suites")
    page.evaluate(AXE_SCRIPT)
    assert page.evaluate(_SERIOUS_FINDINGS) == []
    expect(press("Escape")).to_have_text("Menu")
