import json
import re

import pytest

from evalbook.review import queue
from evalbook.review.scopes import get_scope
from tests.support.fake_endpoints import completion, verdict
from tests.support.online import JUDGE, create_rule, send_complete, settled
from tests.support.site import Site


def label(api, report, labels, **more):
    rows = [{"example_id": key, "label": value} for key, value in labels.items()]
    return api.post("labels", {"evaluation_id": report["evaluation_id"], "labels": rows} | more)


def agreement(api, report):
    return api.get("agreement", evaluation_id=report["evaluation_id"])


@pytest.mark.parametrize(
    ("name", "agreed", "kappa", "cells"),
    [
        ("natural.GPT-4", 95, 0.897709, [40, 2, 3, 55]),
        ("natural.ChatGPT", 80, 0.602544, [37, 5, 15, 43]),
        ("natural.PaLM2", 78, 0.561753, [33, 9, 11, 45]),
        ("mtbench.GPT-4", 159, 0.589918, [81, 20, 21, 78]),
    ],
)
def test_llmbars_agreement_figures(api, endpoint, shared_data, name, agreed, kappa, cells):
    rows = json.loads((shared_data / "llmbar" / f"{name}.result.json").read_text())

    def replay(request):
        winner = rows[int(request.case["input"])]["results"][0]["swap = False"]["winner"]
        return verdict(winner == "1") if winner else completion("I cannot say.")

    endpoint(replay).model(api)
    suite = api.create_suite({str(number): None for number in range(len(rows))}, [JUDGE])
    report = api.evaluate(suite, {str(number): row["output_1"] for number, row in enumerate(rows)})
    lines = "".join(f"{number},{'pass' if row['label'] == 1 else 'fail'}\n" for number, row in enumerate(rows))
    assert api.upload("labels", ("l.csv", f"id,label\n{lines}".encode()), evaluation_id=report["evaluation_id"]).ok
    found = agreement(api, report)
    assert (found["labels"], found["agreed"], found["kappa"]) == (len(rows), agreed, pytest.approx(kappa, abs=1e-6))
    assert [found["confusion"][true][answer] for true in ("pass", "fail") for answer in ("pass", "fail")] == cells
    assert len(api.list("labels", evaluation_id=report["evaluation_id"], disagreeing=True)) == len(rows) - agreed


def test_the_corrected_rate_stands_beside_a_report_that_does_not_change(api, site):
    suite = api.create_suite({str(number): "yes" for number in range(1_000)})
    report = api.evaluate(suite, {str(number): "yes" if number < 400 else "no" for number in range(1_000)})
    path = f"evaluations/{report['evaluation_id']}/report"
    before = api.get(path), api.cases(report)
    label(api, report, dict.fromkeys([*range(180), *range(400, 420)], "pass"))
    assert "both kinds" in agreement(api, report)["corrected"]["reason"]
    label(api, report, dict.fromkeys([*range(200, 260), *range(500, 640)], "fail"))
    found = agreement(api, report)
    assert (found["raw"]["pass_rate"], found["specificity"], found["sensitivity"]) == (0.4, 0.7, 0.9)
    corrected = [found["corrected"]["pass_rate"], *found["corrected"]["interval"]]
    assert corrected == pytest.approx([0.1667, 0.0564, 0.2627], abs=1e-4)
    assert (api.get(path), api.cases(report)) == before
    for page in (f"reports/{report['evaluation_id']}", f"review/labels?evaluation_id={report['evaluation_id']}"):
        assert "5.6% to 26.3%" in site.text(page)
    assert "320 of 400" in site.text("review")


def test_labels_follow_a_judge_until_its_rubric_or_model_changes(api, endpoint):
    fake, dataset = endpoint(lambda _: verdict(True)), api.create_dataset({"a": None})
    model = fake.model(api)

    def judged(**config):
        check = JUDGE | {"config": JUDGE["config"] | config}
        return api.evaluate(api.create_suite(dataset=dataset, checks=[check]), {"a": "text"})

    first = judged()
    label(api, first, {"a": "fail"})
    assert [agreement(api, report)["labels"] for report in (judged(), judged(rubric="It is short."))] == [1, 0]
    assert api.request("PATCH", f"models/{model['id']}", json={"model": "small-2"}).ok
    assert [agreement(api, report)["labels"] for report in (judged(), first)] == [0, 1]


def test_label_files_as_people_save_them(api_on_both):
    api, note = api_on_both, '=1+1 "x"\0\udc00'
    report = api.evaluate(api.create_suite({"007": "x", "b": "x", "c": "x"}), {"007": "x", "b": "y", "c": "x"})
    scope = {"evaluation_id": report["evaluation_id"]}

    def labels():
        return {row["example_id"]: (row["label"], row["note"]) for row in api.list("labels", **scope)}

    for lines, cause in [
        ("id,label\n007,pass\nb,maybe", "line 3: label must be pass or fail"),
        ("id,label\n007,pass\nz,pass", "line 3: “z” has no result"),
        ("id,label\nb,pass\nb,fail", "line 3: this label contradicts l.csv, line 2"),
        ("id,check,label\nb,anwser,pass", "Did you mean “answer”"),
        ("id,grade\nb,pass", "It has: id, grade"),
    ]:
        assert cause in api.upload("labels", ("l.csv", lines.encode()), **scope).json()["error"]["message"]
    assert labels() == {}
    from_excel = "\ufeffExample_ID;Label\r\n007; PASS \r\nb;FALSE\r\nc;\r\n".encode()
    assert api.upload("labels", ("l.csv", from_excel), **scope).json().items() >= {"labels": 2, "skipped": 1}.items()
    api.post("labels", scope | {"labels": [{"example_id": "b", "label": True, "note": note}]})
    for suffix in ("csv", "jsonl"):
        exported = api.request("GET", "labels/export", params=scope | {"format": suffix}).content
        for row in api.list("labels", **scope):
            api.request("DELETE", f"labels/{row['id']}")
        assert api.upload("labels", (f"l.{suffix}", exported), **scope).json()["labels"] == 2
        assert labels() == {"007": ("pass", None), "b": ("pass", note)}


def test_labels_keep_to_their_project_and_need_a_member(api, stranger, site):
    suite = api.create_suite({"a": "x"})
    first, second = (api.evaluate(suite, {"a": "x"})["evaluation_id"] for _ in range(2))
    body = {"evaluation_id": first, "labels": [{"example_id": "a", "label": "pass"}]}
    assert [who.refusal("labels", body)["status"] for who in (api.as_role("viewer"), stranger)] == [403, 404]
    api.as_role("member").post("labels", body)
    (own,) = api.list("labels", evaluation_id=first)
    assert stranger.refusal(f"labels/{own['id']}", method="DELETE")["status"] == 404
    assert stranger.refusal(f"agreement?evaluation_id={first}", method="GET")["status"] == 404
    item = item_of(site.text("review/queue", evaluation_id=second))
    assert site.post(f"review/queue?evaluation_id={first}", {"item": item, "label": "fail"}).status_code == 404
    assert 'name="label"' not in site.as_role("viewer").text("review/queue", evaluation_id=second)


def item_of(page):
    return re.search(r'name="item" value="(\d+)"', page)[1]


def test_the_queue_is_blind_and_in_a_steady_random_order_without_javascript(api, site, endpoint):
    endpoint(lambda request: verdict(int(request.case["input"]) < 50)).model(api)
    keys = [f"{number:03}" for number in range(100)]
    report = api.evaluate(api.create_suite(dict.fromkeys(keys), [JUDGE]), dict.fromkeys(keys, "text"))
    path = f"review/queue?evaluation_id={report['evaluation_id']}"
    page, order, shapes = site.text(path), [], set()
    for _ in range(24):
        blind = site.text(f"{path}&answered={item_of(page)}")
        assert item_of(blind) == item_of(page)
        shapes.add(re.sub(r'\d+|csrf_token" value="[^"]+"|hx-headers=\S+ \S+', "", blind))
        order.append(re.search(r'id="item-key">(\d+)', blind)[1])
        page = site.post(path, {"item": item_of(page), "label": "pass"}).text
        assert ("The check agrees" if int(order[-1]) < 50 else "The check said fail") in page
    (shape,) = shapes
    assert "So it seems" not in shape
    assert (len(set(order)), order == sorted(order), len({int(key) < 50 for key in order})) == (24, False, 2)


def test_traces_are_reviewed_under_a_rule_and_as_a_whole(api_on_both):
    api, site = api_on_both, Site(api_on_both.server, api_on_both.actor)
    rule = create_rule(api)
    (trace_id,) = send_complete(api, ["Go away."])
    settled(api, rule, 1)
    for query in (f"rule_id={rule['id']}", ""):
        page = site.text(f"review/queue?{query}")
        assert "Go away." in page
        assert "Nothing is left" in site.post(f"review/queue?{query}", {"item": item_of(page), "label": "pass"}).text
        assert trace_id in site.text(f"review/labels?{query}")
    assert api.get("agreement", rule_id=rule["id"])["confusion"]["pass"]["fail"] == 1
    assert "Label: fail" in site.post("review/traces", {"item": item_of(page), "label": "fail"}).text


def test_a_long_queue_offers_each_item_once_and_spreads_its_first_ones(api_on_both, monkeypatch):
    api, keys = api_on_both, [f"{number:03}" for number in range(103)]
    report = api.evaluate(api.create_suite(dict.fromkeys(keys, "x")), dict.fromkeys(keys[:-1], "x"))
    api.post("labels", {"evaluation_id": report["evaluation_id"], "labels": [{"example_id": "007", "label": "pass"}]})
    monkeypatch.setattr(queue, "ROUND_ITEMS", 10)
    offered, after = [], None
    with api.server.app.app_context():
        scope = get_scope(api.actor, report["evaluation_id"])
        while (found := queue.next_item(scope, "answer", after))[0]:
            offered.append(found[0].key)
            after = found[0].place
            assert found[1] == 101
    assert sorted(offered) == [key for key in keys[:-1] if key != "007"]
    assert len({key[:2] for key in offered[:11]}) >= 9


def test_the_queue_is_worked_from_the_keyboard(api, site, page):
    report = api.evaluate(api.create_suite(dict.fromkeys("abcd", "x")), dict.fromkeys("abcd", "x"))
    page.goto(site.url(f"reports/{report['evaluation_id']}"))
    with page.expect_navigation():
        page.locator(".page-head").get_by_role("link", name="Review").click()

    def press(key):
        shown = page.inner_text("#item-key")
        with page.expect_navigation():
            page.keyboard.press(key)
        return shown

    passed, _, undone = press("p"), press("s"), press("p")
    press("u")
    page.keyboard.type("nfar off\n")
    assert press("f") == undone
    labels = api.list("labels", evaluation_id=report["evaluation_id"])
    given = [(row["example_id"], row["label"], row["note"]) for row in labels]
    assert given == [(passed, "pass", None), (undone, "fail", "far off")]
