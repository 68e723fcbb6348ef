"""Public model outputs whose paired figures are known, and the comparisons that misled other tools."""

import json

import pytest

from tests.support.experiments import ended, examples_listed, run_experiment, with_outputs


def numbered(values):
    return {str(number): value for number, value in enumerate(values)}


@pytest.mark.slow
def test_gsm8k_from_the_form_to_the_broken_cases_in_a_browser(api, site, page, shared_data):
    file = shared_data / "gsm8k/model_solutions.jsonl"
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    last = {"regex": "A: *(.+)"}
    check = {"id": "answer", "scorer": "number", "output": last, "expected": last, "min_pass_rate": 0.35}
    api.create_suite(numbered(row["ground_truth"] for row in rows), [check])

    page.goto(site.url("experiments"))
    page.get_by_role("link", name="New experiment").click()
    page.get_by_label("Budget").fill("0")
    page.get_by_text("The calls cannot be counted yet. budget_usd").wait_for()
    page.get_by_label("Budget").fill("")
    page.get_by_text("No calls.").wait_for()
    for slot, system in enumerate(("175b_finetuning", "6b_verification")):
        page.locator(f'[name="variants.{slot}.file"]').set_input_files(file)
        page.locator(f'select[name="variants.{slot}.fields.output"]').select_option(f"{system}.solution")
    # Neither another variant nor a refusal loses the chosen files.
    page.get_by_role("button", name="Add a variant").click()
    page.locator('[name="variants.2.name"]').wait_for()
    page.get_by_role("button", name="Start the experiment").click()
    assert "Variant “C”" in page.get_by_role("alert").inner_text()
    page.get_by_role("button", name="Remove this variant").last.click()
    page.locator('[name="variants.2.name"]').wait_for(state="detached")
    page.get_by_role("button", name="Start the experiment").click()

    page.get_by_text("B fixes 209 and breaks 152: better by 4.3 points (1.5 to 7.1).").wait_for(timeout=45_000)
    page.get_by_role("link", name="See the 152 broken").click()
    page.wait_for_url("**change=broken*")
    page.locator("[data-example] > summary").first.click()
    assert page.get_by_role("link", name="The whole case").first.is_visible()

    (experiment,) = api.list("experiments")
    (found,) = experiment["comparisons"]
    assert (found["variant"], found["pairs"], found["fixed"], found["broken"]) == ("B", 1319, 209, 152)
    assert (found["difference"], found["p_adjusted"]) == pytest.approx((0.043215, 0.00315066), rel=2e-5)
    labels = [(row["175b_finetuning"]["is_correct"], row["6b_verification"]["is_correct"]) for row in rows]
    broken = [key for key, label in numbered(labels).items() if label == (True, False)]
    assert examples_listed(site, f"experiments/{experiment['id']}") == broken


@pytest.mark.slow
def test_wmt22_four_systems_are_adjusted_for_their_number(api, site, shared_data):
    def lines(name):
        return numbered((shared_data / "wmt22-de-en" / name).read_text().removesuffix("\n").split("\n"))

    suite = api.create_suite(lines("ref.A.en"), [{"id": "chrf", "scorer": "chrf"}])
    systems = {name: lines(f"hyp.{name}.en") for name in ("Online-G", "JDExploreAcademy", "PROMT", "LT22")}

    experiment = run_experiment(api, suite, with_outputs(**systems))

    close, promt, far = found = experiment["comparisons"]
    assert [one["conclusion"] for one in found] == ["no_clear_difference", "worse", "worse"]
    assert [-100 * figure for one in found for figure in (one["difference"], *one["interval"])] == pytest.approx(
        [0.1200, 0.5985, -0.3584, 0.7175, 1.1314, 0.3037, 7.9872, 8.6288, 7.3457], abs=6e-5
    )
    assert (close["p_adjusted"], promt["p_adjusted"]) == pytest.approx((0.6228, 2 * 0.000687), rel=1e-3)
    assert far["p_adjusted"] == pytest.approx(3 * far["p_value"], abs=0)
    assert "allow for trying 3 variants" in site.text(f"experiments/{experiment['id']}")


def test_tau_bench_trials_are_repeats_of_50_examples(api, site, shared_data):
    trials = json.loads((shared_data / "tau-bench/gpt-4o-airline.json").read_text())
    suite = api.create_suite(numbered([1] * 50), [{"id": "reward", "scorer": "number"}])
    file = (
        "trials.jsonl",
        "\n".join(json.dumps({k: one[k] for k in ("task_id", "trial", "reward")}) for one in trials),
    )
    columns = {"id": "task_id", "repeat": "trial", "output": "reward"}
    form = {f"variants.{slot}.fields.{name}": column for slot in (0, 1) for name, column in columns.items()}

    started = site.post(
        "experiments/new", form | {"suite_id": suite["id"]}, files={"variants.0.file": file, "variants.1.file": file}
    )

    experiment = ended(api, started.url.rpartition("/")[2])
    (found,) = experiment["comparisons"]
    assert (experiment["repeats"], found["pairs"], found["conclusion"]) == (4, 50, "no_clear_difference")
    text = site.text(f"experiments/{experiment['id']}")
    for figure in ("72% <span", "20% <span", ">27.3%<", ">56.7%<", '<td class="figure">26</td>'):
        assert figure in text


def test_two_fixed_of_twenty_is_no_winner(api_on_both):
    suite = api_on_both.create_suite(numbered(["yes"] * 20))
    before, after = (numbered(["yes"] * right + ["no"] * (20 - right)) for right in (17, 19))

    experiment = run_experiment(api_on_both, suite, with_outputs(A=before, B=after))

    (found,) = experiment["comparisons"]
    assert (found["fixed"], found["broken"], found["p_value"]) == (2, 0, pytest.approx(0.5))
    assert found["conclusion"] == "no_clear_difference"
    assert "This many examples can reliably show about" in found["sentence"]
    first = api_on_both.report({"id": experiment["variants"][0]["evaluation_id"]})["body"]["checks"][0]
    assert (first["pass_rate"], *first["interval"]) == pytest.approx((0.85, 0.640, 0.948), abs=5e-4)


def test_a_lucky_one_of_several_variants_is_not_called_better(api):
    suite = api.create_suite(numbered(["yes"] * 20))
    before, lucky = (numbered(["yes"] * right + ["no"] * (20 - right)) for right in (10, 16))

    found = run_experiment(api, suite, with_outputs(A=before, B=lucky, C=before))["comparisons"][0]

    assert (found["p_value"], found["p_adjusted"]) == pytest.approx((0.03125, 0.0625))
    assert found["conclusion"] == "no_clear_difference"


def test_any_two_evaluations_pair_by_id_and_list_added_and_edited_apart(api, site, stranger):
    body = api.suite_body({"breaks": "1", "mends": "2", "edited": "3", "stays": "4", "goes": "6"})
    suite = api.post("suites", body)
    old = api.evaluate(suite, {"breaks": "1", "mends": "x", "edited": "3", "stays": "4", "goes": "6"})["evaluation_id"]
    dataset = api.create_dataset({"added": "5", "stays": "4", "edited": "33", "mends": "2", "breaks": "1"})
    api.post(f"suites/{suite['id']}/versions", body | {"dataset": {"id": dataset["id"]}})
    new = api.evaluate(suite, {"breaks": "<b>", "mends": "2", "edited": "3", "stays": "4", "added": "5"})[
        "evaluation_id"
    ]

    (found,) = api.get(f"evaluations/{new}/comparison", baseline=old)["comparisons"]

    assert (found["pairs"], found["fixed"], found["broken"]) == (3, 1, 1)
    assert found["unpaired"] == {"added": 1, "edited": 1, "removed": 1}
    path = f"reports/{new}/compare"
    assert f"{path}" in site.text(f"reports/{new}")
    assert f"{path}?baseline={old}" in site.text(path)
    for change, key in {
        "broken": "breaks",
        "fixed": "mends",
        "added": "added",
        "edited": "edited",
        "removed": "goes",
    }.items():
        assert examples_listed(site, path, baseline=old, change=change) == [key]
    text = site.text(path, baseline=old)
    assert "Left out: 1 not in the baseline, 1 only in the baseline, 1 edited." in text
    assert "&lt;b&gt;" in text
    assert "<b>" not in text

    other = api.evaluate(api.create_suite({"a": "1"}), {"a": "1"})["evaluation_id"]
    for asker, baseline, code in (
        (api, other, "BASELINE_NOT_COMPARABLE"),
        (api, new, "BASELINE_NOT_COMPARABLE"),
        (stranger, old, "NOT_FOUND"),
    ):
        assert asker.refusal(f"evaluations/{new}/comparison?baseline={baseline}", method="GET")["code"] == code
    for query in ({"check": "nope\0"}, {"variant": 999_999}, {"change": "nope"}, {"after": "x"}):
        assert site.get(path, params={"baseline": old} | query).status_code in (404, 422)
