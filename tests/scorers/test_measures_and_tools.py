import tracemalloc
from random import Random
from unicodedata import normalize

import pytest
import sacrebleu

from evalbook.rules.evidence import CaseEvidence, Result
from evalbook.scorers.base import Sample
from evalbook.scorers.builtin.text import comparable
from evalbook.scorers.checks import Check
from evalbook.scorers.tally import summarize
from tests.support.bundles import verify


def call(name, arguments="{}"):
    return {"id": "c", "type": "function", "function": {"name": name, "arguments": arguments}}


def reply(*calls):
    return {"role": "assistant", "content": None, "tool_calls": list(calls)}


USER, DONE = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Done"}
CHAT = [USER, reply(call("find", '{"id": 1, "all": true}')), {"role": "tool"}, reply(call("log"), call("book")), DONE]
BLOCKS = [USER, {"role": "assistant", "content": [{"type": "tool_use", "name": "book", "input": {}}]}]
FIND = {"tool": "find", "arguments": {"id": 1}}
# Scorer, config, the submitted row, status, and optionally the expected value and `negate`.
ROWS = [
    ("tool_used", {"tools": "book"}, {"output": CHAT}, "pass"),
    ("tool_used", {"tools": "book"}, {"output": {"traj": CHAT}}, "pass"),
    ("tool_used", {"tools": "book"}, {"output": BLOCKS}, "pass"),
    ("tool_used", {"tools": "book"}, {"output": {"choices": [{"message": reply(call("book"))}]}}, "pass"),
    ("tool_used", {"tools": "book"}, {"output": None, "output_metadata": {"tool_calls": [call("book")]}}, "pass"),
    ("tool_used", {"tools": ["book", "pay"]}, {"output": CHAT}, "fail"),
    ("tool_used", {"tools": ["book", "pay"]}, {"output": CHAT}, "fail", None, True),
    ("tool_used", {}, {"output": CHAT}, "pass", ["log", "find"]),
    ("tool_used", {}, {"output": CHAT}, "unsupported", []),
    ("tool_used", {"tools": "pay"}, {"output": [USER, DONE]}, "pass", None, True),
    ("tool_used", {"tools": "pay"}, {"output": "Hi", "output_metadata": {"tool_calls": []}}, "pass", None, True),
    ("tool_used", {"tools": "pay"}, {"output": "I paid."}, "unsupported", None, True),
    ("tool_used", {"tools": "pay"}, {"output": DONE}, "unsupported", None, True),
    ("tool_used", {"tools": "pay"}, {"output": [USER, {"role": "tool"}, DONE]}, "unsupported", None, True),
    (
        "tool_used",
        {"tools": "pay"},
        {"output": CHAT, "output_metadata": {"tool_calls": None}},
        "unsupported",
        None,
        True,
    ),
    ("tool_used", {"tools": "pay"}, {"output": reply("pay")}, "unsupported", None, True),
    ("tool_order", {"tools": ["find", "book"]}, {"output": CHAT}, "pass"),
    ("tool_order", {"tools": ["book", "find"]}, {"output": CHAT}, "fail"),
    ("tool_order", {"tools": ["find", "find"]}, {"output": CHAT}, "fail"),
    ("tool_order", {"tools": ["find", "book"], "exact": True}, {"output": CHAT}, "fail"),
    ("tool_order", {"exact": True}, {"output": [USER, DONE]}, "pass", []),
    ("tool_arguments", FIND, {"output": CHAT}, "pass"),
    ("tool_arguments", FIND | {"exact": True}, {"output": CHAT}, "fail"),
    ("tool_arguments", FIND, {"output": reply(call("find", '{"id": true}'))}, "fail"),
    ("tool_arguments", FIND, {"output": reply(call("find", '{"id": 1'))}, "fail", None, True),
    ("tool_arguments", FIND, {"output": "", "output_metadata": {"tool_calls": [{"name": "find"}]}}, "unsupported"),
    ("tool_arguments", {}, {"output": CHAT}, "pass", [{"name": "find", "kwargs": {"all": True}}]),
    ("latency", {"max_ms": 100}, {"output": "", "latency_ms": 100}, "pass"),
    ("latency", {"max_ms": 100}, {"output": "", "latency_ms": 100.5}, "fail"),
    ("latency", {"max_ms": 100}, {"output": ""}, "unsupported"),
    ("cost", {"max_usd": 0}, {"output": "", "cost_usd": 0}, "pass"),
    ("cost", {"max_usd": 0.01}, {"output": "", "cost_usd": 0.02}, "fail"),
    ("cost", {"max_usd": 0.01}, {"output": ""}, "unsupported"),
    ("rouge_l", {"min_score": 0.75}, {"output": "Police kill the gunman"}, "pass", "police killed the gunman"),
    ("rouge_l", {"min_score": 0.51}, {"output": "the gunman kill police"}, "fail", "police killed the gunman"),
    ("bleu", {"min_score": 1}, {"output": "a b"}, "pass", ["c", "a b"]),
    ("chrf", {"min_score": 1}, {"output": "x\udc00\0"}, "pass", "x\udc00\0"),
    ("chrf", {}, {"output": ""}, "fail", "text"),
    ("bleu", {}, {"output": "text"}, "unsupported", " "),
]


def test_each_row_gets_its_status(api):
    rows = {str(number): (*(*row, None)[:5], row[5:] == (True,)) for number, row in enumerate(ROWS)}
    examples = [
        {
            "id": key,
            "input": key,
            "expected": expected,
            "checks": [{"id": "own", "scorer": scorer, "config": config, "negate": negate}],
        }
        for key, (scorer, config, _, _, expected, negate) in rows.items()
    ]
    suite = api.create_suite(examples, [{"id": "own", "per_example": True}])
    body = api.evaluate(suite, [{"example_id": key} | row[2] for key, row in rows.items()])
    assert api.statuses(body, "own") == {key: row[3] for key, row in rows.items()}


def test_an_output_with_no_selected_part_stays_in_the_corpus_and_the_mean(api):
    references = ["the cat sat on the mat", "a dog ran in the park"]
    checks = [{"id": name, "scorer": name, "output": {"regex": "A: (.+)"}} for name in ("bleu", "chrf")]
    suite = api.create_suite(dict(zip("ab", references, strict=True)), checks)

    body = api.evaluate(suite, {"a": "A: the cat sat on a mat", "b": "No answer"})
    partial = api.evaluate(suite, {"a": "A: the cat sat on a mat"})

    scores = [
        score(["the cat sat on a mat", ""], [references]).score / 100
        for score in (sacrebleu.corpus_bleu, sacrebleu.corpus_chrf)
    ]
    assert [check["metrics"]["corpus_score"] for check in body["checks"]] == pytest.approx(scores)
    assert partial["checks"][0]["metrics"]["corpus_score"] is None
    assert body["checks"][0]["mean_score"] == pytest.approx(partial["checks"][0]["mean_score"] / 2)


@pytest.mark.parametrize("config", [{}, {"choices": ["yes", "no"]}])
def test_labels_get_precision_recall_and_a_matrix(api, site, config):
    pairs = [("yes", "Yes.")] * 2 + [("no", "yes")] + [("yes", "no")] * 2 + [("no", "no")] * 5
    suite = api.create_suite(
        {str(n): pair[0] for n, pair in enumerate(pairs)}, [{"id": "c", "scorer": "choice", "config": config}]
    )

    body = api.evaluate(suite, {str(n): pair[1] for n, pair in enumerate(pairs)})

    figures = body["checks"][0]["metrics"]["classification"]
    assert figures["labels"][1] == pytest.approx(
        {"label": "yes", "support": 4, "precision": 2 / 3, "recall": 0.5, "f1": 4 / 7}
    )
    assert figures["confusion_matrix"] == [[5, 1, 0], [2, 2, 0]]
    assert "57.1%" in site.text(f"reports/{body['evaluation_id']}")


@pytest.mark.parametrize("labels", [3, 200])
def test_the_body_stays_small_and_holds_no_output_whatever_the_labels(api, labels):
    examples = {str(n): f"{n}\udc00\0" + "x" * 2000 for n in range(labels)}
    suite = api.create_suite(examples, [{"id": "c", "scorer": "choice"}])

    body = api.evaluate(suite, dict.fromkeys(examples, "secret"))

    assert body["checks"][0]["metrics"]["classification"]["macro"]["recall"] == 0
    assert len(str(body)) < 3000
    assert "secret" not in str(body)
    assert verify(api, api.bundle(body)).cases == labels


def test_pairwise_facts_give_wins_losses_and_a_sign_test():
    facts = [{"pairwise": "win", "consistent": True}] * 6 + [{"pairwise": "tie", "consistent": False}] * 2
    cases = [
        CaseEvidence("example", str(n), 1, "", {"a": Result("pass", 1.0, "reported", facts=fact)})
        for n, fact in enumerate(facts)
    ]
    (check,) = summarize([Check({"id": "a", "scorer": "exact"})], cases)
    assert check["metrics"]["pairwise"] == pytest.approx(
        {"wins": 6, "losses": 0, "ties": 2, "consistent": 0.75, "p_value": 0.03125}
    )


def test_long_awkward_values_are_scored_in_one_pass():
    """At this size, comparing each part with each other takes minutes."""
    calls = [{"name": "find", "arguments": {"id": number}} for number in range(15_000)]
    unique = {"scorer": "json_schema", "config": {"schema": {"uniqueItems": True}}}
    rows = [
        ({"scorer": "tool_arguments"}, calls, calls[::-1], "pass"),
        ({"scorer": "tool_arguments"}, calls[1:], calls[::-1], "fail"),
        (unique, [*calls, [1], [True], {"a": 0}, {"a": False}], None, "pass"),
        (unique, [*calls, {"arguments": {"id": 7.0}, "name": "find"}], None, "fail"),
        ({"scorer": "exact"}, "a" + "\u0301\u0316" * 100_000, "á" + "\u0316" * 100_000 + "\u0301" * 99_999, "pass"),
        ({"scorer": "contains", "config": {"whole_word": True}}, "a" * 2_000_000, "a" * 1_000_000, "fail"),
    ]
    for check, output, expected, status in rows:
        assert Check({"id": "c"} | check).apply(Sample(output=output, expected=expected)).status == status


def test_long_runs_of_marks_and_signs_are_normalised_as_unicode_says():
    random, characters = Random(1), "\u0301\u0316\u0338\u0344\u0f73\u0f71\u09c7\u09be\u2260\u2000\u0385\udc00😀"
    for _ in range(200):
        text = random.choice("e=\u1100") + "".join(random.choices(characters, k=150))
        assert comparable(text) == normalize("NFC", text)


@pytest.mark.parametrize("tokenize", ["13a", "intl", "zh", "char", "none"])
def test_bleu_keeps_no_text_that_it_has_scored(tokenize):
    check, output = Check({"id": "c", "scorer": "bleu", "config": {"tokenize": tokenize}}), "word " * 2_000
    check.apply(Sample(output="a", expected="b"))
    tracemalloc.start()
    check.apply(Sample(output=f"{output}.", expected=f"{output}!"))
    snapshot = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/tokenizers/*")])
    tracemalloc.stop()
    assert max((trace.size for trace in snapshot.traces), default=0) < len(output) / 2
