import json

import pytest

# An assertion, an output that promptfoo passes, and one that it fails.
COUNTERPARTS = [
    ({"type": "equals", "value": "Paris"}, "Paris", "Paris\n"),
    ({"type": "equals", "value": ""}, "", "\n"),
    ({"type": "equals", "value": 4}, "4", "4.0"),
    ({"type": "equals", "value": {"a": [1, True]}}, '{ "a": [1, true] }', '{"a": [1, 1]}'),
    ({"type": "not-equals", "value": "no"}, "No", "no"),
    ({"type": "contains", "value": "{{ city }}!"}, "Oslo!", "oslo!"),
    ({"type": "icontains", "value": "OSLO"}, "in oslo", "Bergen"),
    ({"type": "contains-all", "value": ["a", "b"]}, "ab", "a"),
    ({"type": "not-contains-all", "value": ["a", "b"]}, "a", "ab"),
    ({"type": "icontains-any", "value": 'x, "y, z"'}, "Y, Z", "y"),
    ({"type": "not-contains-any", "value": ["a", "b"]}, "c", "b"),
    ({"type": "starts-with", "value": "é (a.)"}, "é (a.) b", "x\né (a.)"),
    ({"type": "regex", "value": r"^a.b$"}, "a-b", "a\rb"),
    ({"type": "not-regex", "value": r"a\sb"}, "ab", "a\u00a0b"),
    ({"type": "regex", "value": r"^[\S.]\u00e9[\s\S]$"}, "xé\n", "\u2003é\n"),
    ({"type": "is-json"}, "[1]", "```json\n[1]\n```"),
    ({"type": "not-is-json"}, "text", "{}"),
    ({"type": "is-json", "value": {"dependencies": {"a": ["b"]}}}, '{"a": 1, "b": 2}', '{"a": 1}'),
    ({"type": "word-count", "value": {"max": 2}}, " a  b ", "a b c"),
    ({"type": "word-count", "value": "2"}, "a b", "a"),
]
WITHOUT = [
    {"type": "similar", "value": "x", "threshold": 0.8},
    {"type": "levenshtein", "value": "x", "threshold": 2},
    {"type": "not-javascript", "value": "false"},
    {"type": "contains", "value": "x", "transform": "output.trim()"},
    {"type": "not-contains", "value": "{{ city | upper }}"},
    {"type": "not-contains", "value": "{{ town }}"},
    {"type": "not-contains", "value": "file://words.txt"},
    {"type": "contains"},
    {"type": "latency"},
    {"type": "not-equals", "value": {"a": 1}},
    {"type": "not-contains", "value": "é", "normalizeUnicode": True},
    {"type": "regex", "value": "x(?=y)"},
    {"type": "regex", "value": r"(x)\1"},
    {"type": "regex", "value": r"\p{L}"},
    {"type": "regex", "value": "(?i)X"},
    {"type": "assert-set", "threshold": 0.5, "assert": [{"type": "similar"}, {"type": "is-json"}]},
]


def imported(api, name, content, **parts):
    response = api.upload("imports", (name, content.encode()), name=name, **parts)
    assert response.status_code == 201, response.text
    return response.json()


def by_example(api, suite, outputs):
    body = api.evaluate(suite, {str(number): output for number, output in enumerate(outputs, 1)})
    required = {check["id"] for check in suite["checks"] if check.get("required", True)}
    return [[r["status"] for r in case["results"] if r["check"] in required] for case in api.cases(body)]


def test_a_counterpart_decides_as_promptfoo_does(api):
    tests = [{"vars": {"city": "Oslo"}, "assert": [row[0]]} for row in COUNTERPARTS for _ in range(2)]
    suite = imported(api, "tests.json", json.dumps(tests))["suite"]
    found = by_example(api, suite, [output for row in COUNTERPARTS for output in row[1:]])
    assert [(row[0], found[2 * i], found[2 * i + 1]) for i, row in enumerate(COUNTERPARTS)] == [
        (row[0], ["pass"], ["fail"]) for row in COUNTERPARTS
    ]


@pytest.mark.parametrize(
    ("name", "padding", "indent", "encoding"),
    [
        ("config.json", 1_100_000, None, "utf-8"),
        ("config.yaml", 1_100_000, None, "utf-8"),
        ("config.json", 0, "\t", "utf-8-sig"),
        ("config.json", 0, 2, "utf-16"),
        ("config.jsonl", 0, None, "utf-8"),
    ],
)
def test_a_default_assertion_applies_however_the_config_was_saved(api, name, padding, indent, encoding):
    tests = [{"vars": {"text": "x" * padding}, "assert": [{"type": "contains", "value": "a"}]}, {"vars": {"text": "y"}}]
    config = {"defaultTest": {"assert": [{"type": "not-contains", "value": "😀"}]}, "tests": tests}

    answer = api.upload(
        "imports", (name, json.dumps(config, indent=indent).encode(encoding)), name=name, encoding=encoding
    )

    assert [sorted(one) for one in by_example(api, answer.json()["suite"], ["a 😀", "b"])] == [
        ["fail", "pass"],
        ["pass"],
    ]


def test_an_assertion_without_a_counterpart_never_decides(api):
    tests = [{"vars": {"city": "Oslo"}, "assert": [assertion]} for assertion in WITHOUT]
    answer = imported(api, "tests.jsonl", "\n".join(map(json.dumps, tests)))
    assert by_example(api, answer["suite"], ["x"] * len(tests)) == [["unsupported"]] * len(tests)
    assert "unsupported-similar" in answer["notes"][0]


def test_a_csv_cell_is_equals_unless_it_names_a_type(api):
    rows = [
        "q,__expected, __Expected2,__threshold",
        "a,Note: hi,,",
        'b,"contains-any: x, y",not-icontains:Z,1',
        "c,x,y,0.5",
    ]
    suite = imported(api, "tests.csv", "\ufeff" + "\r\n".join(rows))["suite"]
    found = by_example(api, suite, ["Note: hi", "yz", "x"])
    assert [sorted(row) for row in found] == [["pass"], ["fail", "pass"], ["unsupported"]]


def test_a_config_brings_its_defaults_files_lists_and_scenarios(written_suite, statuses, api, tmp_path):
    (tmp_path / "more.csv").write_text("city,__expected\nRome,latency(5)\n")
    (tmp_path / "city.txt").write_text("Bern\n")
    (tmp_path / "promptfooconfig.yaml").write_text(
        """
        prompts: ['Where is {{city}}?']
        assertionTemplates: {named: {type: contains, value: '{{city}}', metric: Names it}}
        defaultTest:
          vars: {tone: dry}
          assert: [{$ref: '#/assertionTemplates/named'}]
        tests:
          - vars: {city: [Oslo, Riga]}
            assert: [{type: is-json, weight: 0}]
          - file://more*.csv
        scenarios:
          - config: [{vars: {city: 'file://city.txt'}}]
            tests: [{vars: {tone: warm}}]
        """
    )
    suite = written_suite("import", "promptfooconfig.yaml")
    inputs = [example["input"] for example in api.list(f"datasets/{suite['dataset']['id']}/examples")]
    assert [f"{row['city']} {row['tone']}" for row in inputs] == ["Oslo dry", "Riga dry", "Rome dry", "Bern warm"]
    assert statuses(suite, ["Oslo", "Riga", "Rome", "Bern"]) == (
        "inconclusive",
        {"Names-it": ["pass"] * 4, "is-json-optional": ["fail"] * 2, "latency": ["unsupported"]},
    )


def test_a_reference_stands_for_any_value_and_a_scenario_keeps_its_own_assertions(written_suite, statuses, tmp_path):
    (tmp_path / "rude.yaml").write_text(
        "- config: [{assert: [{type: not-contains, value: fool}]}]\n  tests: [{options: {disableDefaultAsserts: true}}]"
    )
    (tmp_path / "config.yaml").write_text(
        """
        assertions: [&city {type: contains, value: '{{city}}'}]
        shared: {words: [secret], always: [{type: not-contains, value: {$ref: '#/shared/words/0'}}], city: {city: Oslo}}
        defaultTest: {assert: {$ref: '#/shared/always'}}
        tests: [{vars: {$ref: '#/shared/city'}, assert: [{<<: *city, weight: 2}]}]
        scenarios: [file://rude.yaml]
        """
    )
    suite = written_suite("import", "config.yaml")
    assert statuses(suite, ["Oslo secret", "fool"]) == ("fail", {"not-contains": ["fail"] * 2, "contains": ["pass"]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("tests: [{vars: {a: b}, asserts: []}]", "tests.0: “asserts” is not a key of a test. Did you mean “assert”?"),
        ("defaulttest: {}\ntests: [{}]", "Did you mean “defaultTest”?"),
        ("defualtTest: {assert: [{type: is-json}]}\ntests: [{}]", "Did you mean “defaultTest”?"),
        ("scenario: file://more.yaml\ntests: [{}]", "Did you mean “scenarios”?"),
        ("tests: [{vars: {a: b, assert: [{type: is-json}]}}]", "assertions among vars would not be checked"),
        ("tests: [{assert: [{type: not-contains-any, value: a, b}]}]", "“b” is not a key of an assertion"),
        ("tests: [{assert: [contains]}]", "assert.0: an assertion needs a type"),
        ("tests: file://tests.csv", "Use evalbook import"),
        ("tests: file://make.py", "tests cannot be read from"),
        ("tests: [{vars: {a: b}}]", "nothing to check"),
        pytest.param(f"a: &a {'x' * 50_000}\ntests: [{'*a,' * 500}]", "aliases written out", id="aliases"),
        ("tests: [{vars: {$ref: '#/absent'}}]", "leads to nothing"),
        ("a: {$ref: '#/a'}\ntests: [{$ref: '#/a'}]", "leads to nothing"),
        pytest.param(
            f"a: {'x' * 500_000}\ntests: [" + "{$ref: '#/a'}," * 200 + "]", "$ref written out", id="references"
        ),
        ("name: a suite", "has no tests"),
    ],
)
def test_a_faulty_config_is_refused_by_place_and_saves_nothing(api, content, message):
    response = api.upload("imports", ("config.yaml", content.encode()), name="Faulty")
    assert (response.status_code, api.list("datasets")) == (422, [])
    assert message in response.json()["error"]["message"]


def test_json_brings_its_scenarios_and_may_hold_a_single_test(command, tmp_path):
    (tmp_path / "one.json").write_text('{"assert": [{"type": "is-json"}]}')
    config = {"tests": [{"vars": {"a": "b"}}], "scenarios": [{"tests": ["file://one.json"]}]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert "is-json (1 example)" in command("import", "config.json").output


@pytest.mark.parametrize("column", ["_expected2", "__expcted2", "__config:__expected:treshold"])
def test_a_misspelt_column_is_not_taken_for_a_variable(command, tmp_path, column):
    (tmp_path / "tests.csv").write_text(f"q,__expected,{column}\na,b,c\n")
    assert f"“{column}” is unknown" in command("import", "tests.csv").output


def test_only_an_admin_imports_a_judge(api):
    file = ("tests.csv", b"q,__expected\na,grade: Is kind\n")
    assert api.as_role("member").upload("imports", file, name="Kind", judge_model="grader").status_code == 403
    assert api.list("datasets") == []
