import json
import subprocess
import sys
from collections import Counter

import pytest
from scipy import stats

from evalbook.stats.agreement import Confusion, lee_interval, rogan_gladen
from evalbook.stats.distributions import t_tails, t_value
from evalbook.stats.means import Mean
from evalbook.stats.paired import holm, non_inferiority, sign_test, tango
from evalbook.stats.power import detectable_difference, examples_needed, fewest_changes
from evalbook.stats.repeats import pass_at_k, pass_hat_k

TAU_BENCH = {0: 14, 1: 12, 2: 10, 3: 4, 4: 10}


def test_mcnemar_and_tango_give_the_known_values():
    assert sign_test(6, 16) == pytest.approx(0.052479, abs=1e-6)
    assert tango(6, 16, 161) == pytest.approx((-0.1240, -0.0054), abs=5e-5)
    assert [sign_test(5, 0), sign_test(6, 0), sign_test(0, 0)] == pytest.approx([0.0625, 0.03125, 1])
    assert tango(0, 0, 20) == pytest.approx((-0.1611, 0.1611), abs=5e-5)
    assert fewest_changes() == 6


def test_tangos_interval_always_has_width_and_holds_the_difference():
    for pairs in (1, 2, 9):
        for fixed in range(pairs + 1):
            for broken in range(pairs - fixed + 1):
                low, high = tango(fixed, broken, pairs)
                assert -1 <= low <= (fixed - broken) / pairs <= high <= 1
                assert high - low > 0.3


def test_chances_over_k_tries():
    assert [pass_hat_k(TAU_BENCH, 4, k) for k in range(1, 6)] == pytest.approx(
        [0.42, 0.273333, 0.22, 0.2, None], abs=1e-6
    )
    assert [pass_at_k(TAU_BENCH, 4, k) for k in range(1, 6)] == pytest.approx(
        [0.42, 0.566667, 0.66, 0.72, None], abs=1e-6
    )
    assert Mean(passes / 4 for passes in Counter(TAU_BENCH).elements()).standard_error == pytest.approx(
        0.052216, abs=1e-6
    )


def test_the_paired_t_test():
    differences = Mean([1.2, 2.4, 1.3, 1.3, 0, 1.0, 1.8, 0.8, 4.6, 1.4])
    assert differences.value / differences.standard_error == pytest.approx(4.0621, abs=5e-5)
    assert differences.p_value() == pytest.approx(0.002833, abs=5e-7)
    assert differences.interval() == pytest.approx((0.7001, 2.4599), abs=5e-5)


@pytest.mark.parametrize("size", [1, 2, 9, 100, 1_319, 10_000, 2_000_000])
def test_tails_agree_with_scipy_at_every_size(size):
    for t in (0, 0.01, -0.7, 2, 8, 30, 100, 1e9):
        assert t_tails(t, size) == pytest.approx(2 * stats.t.sf(abs(t), size), rel=1e-10, abs=1e-300)
    for confidence in (0.5, 0.95, 0.9999):
        assert t_value(confidence, size) == pytest.approx(stats.t.ppf((1 + confidence) / 2, size), rel=1e-10)
    for lead in (2, 3, 50, 4_000, size + 2):
        exact = 2 * stats.binom.cdf(size, 2 * size + lead, 0.5)
        assert sign_test(size, size + lead) == pytest.approx(exact, rel=1e-10, abs=1e-300)


@pytest.mark.parametrize("values", [[], [1], [0, 0, 0], [0.3 - 0.2, 0.2 - 0.1, 0.1]])
def test_values_that_do_not_vary_have_no_interval(values):
    assert (Mean(values).interval(), Mean(values).p_value()) == (None, None)


def test_holm_power_and_margins():
    assert holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])
    assert examples_needed(1 / 9, 0.03) == 969
    assert detectable_difference(1 / 9, 969) == pytest.approx(0.03, abs=1e-5)
    gains = [(-0.01, 0.1), (-0.02, 0.1), (-0.1, -0.02), (-0.1, -0.03), None]
    assert [non_inferiority(gain, 0.02)[0] for gain in gains] == list("piifi")


def test_a_judges_rate_is_corrected_unless_the_judge_is_no_better_than_chance():
    sizes = {"judged": 1000, "labelled_fail": 200, "labelled_pass": 200}
    assert rogan_gladen(0.4, 0.7, 0.9) == pytest.approx(0.1667, abs=5e-5)
    assert lee_interval(0.4, 0.7, 0.9, **sizes) == pytest.approx((0.0564, 0.2627), abs=5e-5)
    assert rogan_gladen(0.1, 0.7, 0.9) == 0
    assert rogan_gladen(0.4, 0.1, 0.9) is lee_interval(0.4, 0.1, 0.9, **sizes) is None
    assert lee_interval(0.0, 0.7, 0.9, **sizes) is None


@pytest.mark.parametrize(
    ("name", "kappa"),
    [
        ("natural.GPT-4", 0.897709),
        ("natural.ChatGPT", 0.602544),
        ("natural.PaLM2", 0.561753),
        ("mtbench.GPT-4", 0.589918),
    ],
)
def test_kappa_of_llmbars_judges(shared_data, name, kappa):
    rows = json.loads((shared_data / "llmbar" / f"{name}.result.json").read_text())
    cells = Counter((str(row["label"]), row["results"][0]["swap = False"]["winner"]) for row in rows)
    assert Confusion(cells).kappa() == pytest.approx(kappa, abs=1e-6)


def test_kappa_is_unknown_where_there_is_one_label():
    assert Confusion({("pass", "pass"): 5}).kappa() is Confusion({}).agreement() is None


def test_a_plain_report_imports_nothing_heavy():
    code = """if True:
        import sys
        from evalbook.rules.evidence import CaseEvidence, Result
        from evalbook.scorers.checks import Check
        from evalbook.scorers.tally import summarize
        results = [Result("pass", 1.0, "reported"), Result("fail", 0.0, "reported")]
        cases = [CaseEvidence("example", str(n), 1, "", {"a": result}) for n, result in enumerate(results)]
        assert summarize([Check({"id": "a", "scorer": "exact"})], cases)[0]["pass_rate"] == 0.5
        assert not {"mpmath", "numpy", "sacrebleu"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], check=True)
