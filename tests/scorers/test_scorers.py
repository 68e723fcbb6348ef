"""Each table is one evaluation, in which every example brings its own check."""

import pytest

PERSON = {"type": "object", "required": ["age"], "properties": {"age": {"type": "integer"}}}
CODES = {"patternProperties": {"^x": {"pattern": "^(a+)+$"}}, "additionalProperties": False}
NEGATED = {"negate": True}

# Output, expected value, config, status, and optionally more of the check.
TABLES = {
    "exact": [
        ("Paris", "Paris", {}, "pass"),
        ("paris", "Paris", {}, "fail"),
        ("STRASSE", "straße", {"ignore_case": True}, "pass"),
        ("Paris\n", "Paris", {}, "fail"),
        ("Paris\n", " Paris", {"trim": True}, "pass"),
        ("e\u0301", "\u00e9", {}, "pass"),
        ("", "", {}, "pass"),
        ("", "Paris", {}, "fail"),
        ("0", 0, {}, "pass"),
        (False, False, {}, "pass"),
        (False, 0, {}, "fail"),
        ("7", "007", {}, "fail"),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {}, "pass"),
        (18446744073709551617, 18446744073709551616, {}, "fail"),
        ("yes", None, {"value": "yes"}, "pass"),
        ("null", None, {}, "unsupported"),
        ("null", None, {}, "unsupported", NEGATED),
        (None, "null", {}, "missing"),
        ("a", "b", {}, "pass", NEGATED),
        ("A: 1\nA: 2", "2", {}, "pass", {"output": {"regex": "A: (.+)"}}),
        ("abc", "abc", {}, "pass", {"output": {"regex": "(.*)"}}),
        ("no answer", "2", {}, "fail", {"output": {"regex": "A: (.+)"}}),
        ("no answer", "2", {}, "fail", {"output": {"regex": "A: (.+)"}, **NEGATED}),
        ("2", "no marker", {}, "unsupported", {"expected": {"regex": "# (.+)"}}),
        ('{"a": {"b": "x"}}', "x", {}, "pass", {"output": {"path": "$.a.b"}}),
        ({"a": [{"n": 1}, {"n": 2}]}, [1, 2], {}, "pass", {"output": {"path": "a[*].n"}}),
        (["ab", "b"], ["ab"], {}, "pass", {"output": {"path": "$[?search(@, 'a')]"}}),
        ({"a": 1}, 1, {}, "fail", {"output": {"path": "$.b"}, **NEGATED}),
    ],
    "contains": [
        ("It is Paris.", "Paris", {}, "pass"),
        ("It is Rome.", "Paris", {}, "fail"),
        ("anything", "", {}, "unsupported"),
        ("anything", "", {}, "unsupported", NEGATED),
        ("anything", [], {}, "unsupported"),
        ("I have 0.", 0, {}, "pass"),
        ("a b", None, {"value": ["a", "b"]}, "pass"),
        ("a", None, {"value": ["a", "b"]}, "fail"),
        ("a", None, {"value": ["a", "b"], "match": "any"}, "pass"),
        ("a", None, {"value": ["a", "b"]}, "fail", NEGATED),
        ("a", None, {"value": ["a", "b"], "match": "all"}, "pass", NEGATED),
        ("PARIS", None, {"value": "paris", "ignore_case": True}, "pass"),
        ("concatenate", None, {"value": "cat", "whole_word": True}, "fail"),
        ("concatenate a cat", None, {"value": "cat", "whole_word": True}, "pass"),
        ("这是spam内容", None, {"value": "spam", "whole_word": True}, "fail", NEGATED),
        ("AA笨蛋B", None, {"value": "笨蛋", "whole_word": True}, "fail", NEGATED),
        ("⚠\ufe0fspam", None, {"value": "spam", "whole_word": True}, "fail", NEGATED),
        ("कमी", None, {"value": "कम", "whole_word": True}, "fail"),
        ("कमी कम", None, {"value": "कम", "whole_word": True}, "pass"),
        ({"text": "see C:\\keys"}, None, {"value": "C:\\keys"}, "fail", NEGATED),
        (["a\nsecret"], None, {"value": "secret", "whole_word": True}, "fail", NEGATED),
        (None, None, {"value": "secret"}, "missing", NEGATED),
    ],
    "regex": [
        ("REF-123", None, {"pattern": r"REF-\d+"}, "pass"),
        ("ref-123", None, {"pattern": r"REF-\d+"}, "fail"),
        ("ref-123", None, {"pattern": r"REF-\d+", "ignore_case": True}, "pass"),
        ("x\udc00 é", None, {"pattern": "é$"}, "pass"),
        ("cafe\u0301", None, {"pattern": "caf\u00e9"}, "fail", NEGATED),
        ("caf\u00e9", None, {"pattern": "cafe\u0301"}, "fail", NEGATED),
        ("", None, {"pattern": "^$"}, "pass"),
        ({"text": "a\nb"}, None, {"pattern": r"a\sb"}, "fail", NEGATED),
        ("a" * 5000 + "!", None, {"pattern": "^(a+)+$"}, "fail"),
    ],
    "number": [
        ("711", "11", {}, "fail"),
        ("5", "-5", {}, "fail"),
        ("33.14", "3.14", {}, "fail"),
        ("1,000", "1000", {}, "pass"),
        ("It costs $18.00.", 18, {}, "pass"),
        ("−5", -5, {}, "pass"),
        ("-$5", 5, {}, "fail"),
        (".5", 5, {}, "fail"),
        ("1/2", 0.5, {}, "pass"),
        ("18 million", 18, {}, "fail"),
        ("18k", 18, {}, "fail"),
        *[(text, 5, {}, "fail") for text in ("5,5", "5½", "5²", "√5", "5π", r"\sqrt{5}", "5B", "$5m", "5 M")],
        *[(text, 5, {}, "fail") for text in ("5 hundred", "5 millions", "minus 5", "\u20115", "**-**5")],
        *[(text, 5, {}, "pass") for text in ("5 m", "5 km", "5 pies", "**5**", "<answer>5</answer>")],
        ("1e3", 1000, {}, "pass"),
        ("1e999999999", 1, {}, "fail"),
        ("18446744073709551617", 18446744073709551616, {}, "fail"),
        ("1.1", 1, {"tolerance": 0.1}, "pass"),
        ("1.11", 1, {"tolerance": 0.1}, "fail"),
        ("17 or 18", 18, {}, "fail"),
        ("9 * 2 = 18", 18, {"pick": "last"}, "pass"),
        ("no idea", 18, {}, "fail", NEGATED),
        (True, 1, {}, "fail"),
        ("0", 0, {}, "pass"),
        ("3", "3,5", {}, "unsupported"),
    ],
    "choice": [
        ("(b).", "B", {}, "pass"),
        ("**Yes**", " Yes", {}, "pass"),
        ("A or B", "B", {}, "fail"),
        ("C", "B", {"choices": ["A", "B"]}, "fail", NEGATED),
        ("C", "C", {"choices": ["A", "B"]}, "unsupported"),
        (":(", ":)", {}, "fail"),
        (".5", "5", {}, "fail"),
    ],
    "json_valid": [
        ('{"x": 1}', None, {}, "pass"),
        ('{"x":NaN}', None, {}, "fail"),
        ("", None, {}, "fail"),
        ("[" * 100_000, None, {}, "fail"),
        ("```json\n{}\n```", None, {}, "fail"),
        ("```json\n{}\n```", None, {"allow_fence": True}, "pass"),
    ],
    "json_equal": [
        ('{"tags":[]}', {"tags": []}, {}, "pass"),
        ("true", 1, {}, "fail"),
        ({"a": [True]}, {"a": [1]}, {}, "fail"),
        ('{"b": 1.0, "a": 2}', '{"a":2,"b":1}', {}, "pass"),
        ({"a": 1, "b": 2}, {"a": 1}, {}, "fail"),
        ([1, 2], [2, 1], {}, "fail"),
        ("{", {"a": 1}, {}, "fail", NEGATED),
        ("{}", "not JSON", {}, "unsupported"),
    ],
    "json_schema": [
        ('{"age": 3}', None, {"schema": PERSON}, "pass"),
        ({"age": "3"}, None, {"schema": PERSON}, "fail"),
        ("nothing", None, {"schema": PERSON}, "fail"),
        ({"x1": "aaa"}, None, {"schema": CODES}, "pass"),
        ({"x1": "a" * 5000 + "!"}, None, {"schema": CODES}, "fail"),
        ({"y": "a"}, None, {"schema": CODES}, "fail"),
        ('"2027-13-01"', None, {"schema": {"format": "date"}}, "fail"),
        ([{"age": 3}], None, {"schema": {"$defs": {"p": PERSON}, "items": {"$ref": "#/$defs/p"}}}, "pass"),
        ({}, None, {"schema": {"$ref": "#"}}, "error"),
    ],
    "score": [
        (0.8, None, {"min": 0.8}, "pass"),
        ("0.79", None, {"min": 0.8}, "fail"),
        (True, None, {"min": 1}, "pass"),
        (7, None, {"min": 0, "max": 1}, "fail"),
        (1e17, None, {"min": 0}, "pass"),
        ("NaN", None, {"max": 1}, "fail"),
        ("good", None, {"min": 0}, "fail", NEGATED),
    ],
    "edit_distance": [
        ("kitten", "sitting", {"min_score": 0.57}, "pass"),
        ("kitten", "sitting", {"min_score": 0.58}, "fail"),
        ("abcdx", "abcde", {}, "pass"),
        ("a", None, {}, "unsupported"),
    ],
    "token_f1": [
        ("Paris, France!", "france paris", {"min_score": 1}, "pass"),
        ("cat cat cat", "cat", {"min_score": 0.5}, "pass"),
        ("cat cat cat", "cat", {"min_score": 0.51}, "fail"),
        ("Rome", ["Paris", "Rome"], {}, "pass"),
        ("東京都", "東京", {"min_score": 0.8}, "pass"),
        ("किताब", "कुतुब", {}, "fail"),
        ("?", "!", {}, "fail"),
    ],
    "length": [
        ("abc", None, {"min": 3, "max": 3}, "pass"),
        ("", None, {"min": 1}, "fail"),
        ("one two three", None, {"max": 2, "unit": "words"}, "fail"),
        ("a\nb\n", None, {"max": 2, "unit": "lines"}, "pass"),
    ],
}


@pytest.mark.parametrize("scorer", TABLES)
def test_the_scorer_gives_each_right_status(api, scorer):
    rows = dict(enumerate(TABLES[scorer], 1))
    examples = [
        {"expected": expected, "checks": [{"id": "own", "scorer": scorer, "config": config, **dict(*more)}]}
        for _, expected, config, _, *more in rows.values()
    ]
    suite = api.create_suite(examples, [{"id": "own", "per_example": True}])

    body = api.evaluate(suite, {str(number): row[0] for number, row in rows.items()})

    assert api.statuses(body, "own") == {str(number): row[3] for number, row in rows.items()}
    results = [case["results"][0] for case in api.cases(body)]
    assert all(bool(result["reason"]) == (result["status"] != "pass") for result in results)


@pytest.mark.parametrize(
    ("scorer", "config", "field", "cause"),
    [
        ("exakt", {}, "scorer", "Did you mean “exact”"),
        ("exact", {"ignorecase": True}, "config.ignorecase", "ignore_case"),
        ("contains", {"value": ""}, "config.value", "empty"),
        ("regex", {"pattern": "(a"}, "config.pattern", "does not compile"),
        ("regex", {"pattern": "(?<=a)b"}, "config.pattern", "lookaround"),
        ("length", {}, "config.min", "Set min, max or both"),
        ("score", {"min": 2, "max": 1}, "config.min", "above max"),
        ("token_f1", {"min_score": 80}, "config.min_score", "from 0 to 1"),
        ("json_schema", {"schema": {"type": "text"}}, "config.schema", "not a JSON Schema"),
        ("json_schema", {"schema": {"requierd": ["a"]}}, "config.schema", "Did you mean “required”"),
        ("json_schema", {"schema": {"$ref": "other.json"}}, "config.schema", "not inside this schema"),
        ("json_schema", {"schema": {"format": "colour"}}, "config.schema", "cannot be checked"),
        ("json_schema", {"schema": {"title": "Anything"}}, "config", "never fail"),
    ],
)
def test_faulty_settings_are_refused_by_name(api, scorer, config, field, cause):
    error = api.refusal("suites", api.suite_body({"a": "b"}, [{"id": "x", "scorer": scorer, "config": config}]))
    assert cause in error["fields"][f"checks.0.{field}"][0]
