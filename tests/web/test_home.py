import re

from evalbook.accounts.projects import create_project


def test_an_empty_project_shows_the_steps_with_buttons_for_members(api, site):
    api.create_dataset({"a": "1"})

    assert re.search(r'button primary" href="[^"]+">Create a suite', site.text(""))
    assert "Create a suite" not in site.as_role("viewer").text("")


def test_only_a_suites_latest_report_asks_for_attention(api, site):
    mended, broken = (api.create_suite({"a": "1"}, name=name) for name in ("Mended", "Broken"))
    for suite, output in ((mended, "2"), (broken, "1"), (mended, "1"), (broken, "2")):
        api.evaluate(suite, {"a": output})
    waiting = api.start(mended, more=True)

    attention, rest = site.text("").split("In progress")

    assert "1 suite needs attention" in attention
    assert "Broken" in attention
    assert "Mended" not in attention
    assert f"/evaluations/{waiting['id']}" in rest


def test_people_land_in_the_project_they_last_used(site, server, actor):
    with server.app.app_context():
        second = create_project(actor, "Second").id
    assert site.get("/").url == site.url("")

    site.text(f"/p/{second}/reports")

    assert site.get("/").url == site.url(f"/p/{second}/")
