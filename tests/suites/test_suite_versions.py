import re

import pytest

from tests.support.api import EXACT
from tests.support.browserless import Form
from tests.support.site import Site

SUMS = {"2+2": "4", "3+3": "6"}


def add_version(api, suite, **changes):
    body = {"dataset": {"id": suite["dataset"]["id"]}, "checks": suite["checks"]} | changes
    return api.request("POST", f"suites/{suite['id']}/versions", json=body)


def test_editing_leaves_the_earlier_version_as_it_was(api, site):
    suite = api.create_suite(SUMS)
    path = f"suites/{suite['id']}"

    assert Form(site, f"{path}/edit").press("save", {"checks.0.min_pass_rate": "50"}).saved

    first, second = api.list(f"{path}/versions")
    assert first == suite | {"active_version": 2, "latest_version": 2}
    assert second["checks"] == [EXACT | {"min_pass_rate": 0.5}]
    assert site.post(f"{path}/versions/1/activate").ok
    assert api.get(path)["digest"] == suite["digest"]


def test_only_an_admin_publishes_activates_or_replaces_a_gate(api, site):
    member, member_site = api.as_role("member"), site.as_role("member")
    suite = member.create_suite(SUMS)
    path = f"suites/{suite['id']}"
    assert add_version(member, suite, modes=["release_gate"]).status_code == 403
    assert add_version(api, suite, modes=["release_gate"], activate=False).ok
    assert member_site.post(f"{path}/versions/2/activate").status_code == 403
    assert site.post(f"{path}/versions/2/activate").ok

    assert add_version(member, suite).status_code == 403
    assert member.refusal(f"{path}/active-version", {"version": 1}, "PUT")["status"] == 403
    assert Form(member_site, f"{path}/edit").press("save", {"modes": "offline"}).response.status_code == 403
    assert "Make active" not in member_site.text(f"{path}/versions")
    assert "Make active" in site.text(f"{path}/versions")
    assert [api.get(path)[key] for key in ("active_version", "latest_version")] == [2, 2]


def test_a_viewer_only_reads(api, site):
    path, viewer = f"suites/{api.create_suite(SUMS)['id']}", site.as_role("viewer")

    assert "/edit" not in viewer.text(path)
    assert [viewer.get(page).status_code for page in ("suites/new", "suites/upload", f"{path}/edit")] == [403] * 3


@pytest.mark.parametrize(
    ("check", "field"),
    [
        ({"min_pass_rate": 0}, "min_pass_rate"),
        ({"scorer": "regex", "config": {"pattern": ".*"}}, "config"),
        ({"where": {"topic": "absent"}}, "where"),
        ({"confidence": 0.95, "min_pass_rate": 0.9}, "confidence"),
        ({"min_assurance": "platform_verified"}, "min_assurance"),
        ({"min_pass_rat": 0.5}, "min_pass_rat"),
        ({"config": {"ignorecase": True}}, "config.ignorecase"),
        ({"scorer": "regex", "config": {"pattern": "("}}, "config.pattern"),
    ],
)
def test_a_check_that_is_misspelt_or_cannot_decide_is_refused_by_name(api, check, field):
    refusal = api.refusal("suites", api.suite_body(SUMS, [EXACT | check]))

    assert list(refusal["fields"]) == [f"checks.0.{field}"]


def test_another_projects_suite_and_dataset_are_not_found(api, stranger, site):
    theirs = stranger.create_suite(SUMS)
    path = f"suites/{theirs['id']}"

    for page in ("", "/edit", "/versions", "/compare", "/file", "/upload"):
        assert site.get(path + page).status_code == 404
    for route in ("", "/versions", "/file"):
        assert api.request("GET", path + route).status_code == 404
    assert site.post(f"{path}/versions/1/activate").status_code == 404
    assert add_version(api, theirs).status_code == 404
    form = Form(site, "suites/new").press("save", {"name": "Mine", "dataset.id": theirs["dataset"]["id"]})
    assert form.response.status_code == 404
    assert theirs["name"] not in site.text("suites")


def test_the_difference_names_each_changed_setting(api, site):
    suite = api.create_suite(SUMS, [EXACT, {"id": "json", "scorer": "json_valid"}, EXACT | {"id": "same"}])
    checks = [EXACT | {"min_pass_rate": 0.5}, EXACT | {"id": "same"}, {"id": "sum", "scorer": "number"}]
    add_version(api, suite, checks=checks)

    page = site.text(f"suites/{suite['id']}/compare", base=1, version=2)

    assert re.findall(r'<h2>(\w+) <span class="tag">(\w+)', page) == [
        ("answer", "changed"),
        ("sum", "added"),
        ("json", "removed"),
    ]
    assert re.findall(r"<ins[^>]*>(.*?)<", page) == ["0.5", "&#34;number&#34;"]


def test_the_chart_has_a_linked_point_for_each_report(api_on_both):
    api, site = api_on_both, Site(api_on_both.server, api_on_both.actor)
    suite = api.create_suite(SUMS)
    reports = [api.evaluate(suite, outputs) for outputs in (SUMS, SUMS | {"3+3": "7"})]

    page = site.text(f"suites/{suite['id']}")

    points = re.findall(r'<a class="(good|bad)" href="[^"]*/(\d+)[^"]*">.*?cy="([\d.]+)%"', page, re.DOTALL)
    first, second = (str(body["evaluation_id"]) for body in reports)
    assert points == [("good", first, "0.0"), ("bad", second, "50.0")]
    assert 'aria-label="pass, fail"' in site.text("suites")
