import re
from functools import cache, partial

import pytest

from evalbook import evaluate
from evalbook.library.fingerprint import fingerprint

ROWS = [{"input": f"q{number}", "output": "four"} for number in range(60)]


def no_worse(limit, **more):
    def short(output):
        return len(output) <= limit

    return [{"function": short, "no_worse_than": {"margin": 0.1}} | more]


def test_a_bundle_verifies_and_a_result_bundle_id_or_label_is_a_baseline(tmp_path, evalbook):
    main = evaluate(ROWS, checks=no_worse(4), name="lengths", label="main")
    bundle, key = main.save_bundle(tmp_path / "out" / "main.zip"), main.save_public_key(tmp_path / "key.pem")

    verified = evalbook("verify", bundle, "--key", key)
    assert (verified.returncode, "not scored again" in verified.stdout) == (0, False)
    assert main.verdict == "inconclusive"
    assert evaluate(ROWS, checks=no_worse(4), baseline=main).verdict == "pass"
    for baseline in (bundle, main.evaluation["id"], "label:main"):
        worse = evaluate(ROWS, lambda _: "eleven", checks=no_worse(4), name="lengths", baseline=baseline)
        assert (worse.verdict, worse.checks["short"]["comparison"]["broken"]) == ("fail", 60)


def test_a_loosened_function_is_not_paired_with_its_old_self_unless_its_version_says_so():
    loosened = evaluate(ROWS, checks=no_worse(9), baseline=evaluate(ROWS, checks=no_worse(4)))
    assert (loosened.verdict, loosened.checks["short"]["comparison"]["check_changed"]) == ("inconclusive", True)

    pinned = evaluate(ROWS, checks=no_worse(4, version=1))
    assert evaluate(ROWS, checks=no_worse(9, version=1), baseline=pinned).verdict == "pass"
    assert evaluate(ROWS, checks=no_worse(4, version=2), baseline=pinned).verdict == "inconclusive"


def defined(source):
    names = {"__name__": "__main__", "re": re, "cache": cache, "partial": partial}
    exec(source, names)
    return fingerprint(names["f"])


@pytest.mark.parametrize(
    "source",
    [
        "f = lambda output: len(output) < N",
        "def f(output, most=N): return len(output) < most",
        "RULES = frozendict(short=lambda text: len(text) < N)\nf = lambda output: RULES['short'](output)",
        "import typing\nclass Reply(typing.TypedDict):\n n: typing.Literal[N]\n m: Absent\nf = lambda output: Reply",
        "import typing\ntype Level = typing.Literal[N]\nf = lambda output: Level",
        "class Rule:\n    most: int = N\nf = lambda output: len(output) < Rule.most",
        "LIMITS = {'a': [N]}\nf = lambda output: any(x in LIMITS for x in output)",
        "BANNED = {'a', 'b', 'N'}\nf = lambda output: output in BANNED",
        "P = re.compile('x' * 300 + 'N')\nf = lambda output: bool(P.search(output))",
        "find = re.compile('N').search\nf = lambda output: bool(find(output))",
        "@cache\ndef g(x): return g(x - 1) if x else N\nf = lambda output: g(output)",
        "f = partial(lambda output, most: output < most, most=N)",
        "class C:\n def __init__(s, n): s.n = n\n def __call__(s, output): return output < s.n\nf = C(N)",
        "class C:\n @property\n def n(s): return N\n def ok(s, output): return output < s.n\nf = C().ok",
        "class C:\n @staticmethod\n def n(): return N\nclass D(C): pass\nf = lambda output: output < D.n()",
        "import numpy\nV = numpy.zeros(5000)\nV[2500] = N\nf = lambda output: V[output] > 0",
        "import types\nm = types.ModuleType('mine')\nm.most = N\nf = lambda output: output < m.most",
        "import types\nc = types.SimpleNamespace(g=lambda: N)\nf = lambda output: output < c.g()",
        "import textwrap\nw = textwrap.TextWrapper(N)\nf = lambda output: len(w.wrap(output)) < 3",
        "import collections\nc = collections.deque([lambda: N])\nf = lambda output: output < c[0]()",
        "import dataclasses\n@dataclasses.dataclass(slots=True)\nclass C: n: int\nc = C(N)\nf = lambda output: c.n",
    ],
)
def test_the_fingerprint_follows_what_a_function_uses_and_not_where_it_stands(source):
    one, two = (re.sub(r"\bN\b", number, source) for number in "12")
    assert defined(one) == defined(f"# Moved down.\n\n{one}") != defined(two)


def test_the_fingerprint_follows_a_lazy_import(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_rules.py").write_text("MOST = 1")
    source = "from own_rules import MOST\nf = lambda output: len(output) < MOST"

    first = defined(f"lazy {source}")
    assert first == defined(source)
    monkeypatch.setattr("own_rules.MOST", 2)
    assert defined(f"lazy {source}") != first
