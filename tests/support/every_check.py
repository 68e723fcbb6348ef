"""A suite with every kind of setting and value, which must survive a form and a file unchanged."""

AWKWARD = ["007", " padded ", "a\r\nb", "\nfirst", "nul\0", "lone\udc00", '<b a="1">&amp;', "{{ x }}"]
METADATA = {"topic": "law", "level": 3, "flag": True, "a.b": "", "tags": ["x"], "none": None}
EXAMPLES = [{"id": str(n), "input": f"q{n}", "expected": "4", "metadata": METADATA} for n in range(30)]
EVERY_KIND = [
    {"id": "list", "scorer": "contains", "config": {"value": AWKWARD, "match": "any", "whole_word": True}},
    *({"id": f"text {n}", "scorer": "exact", "config": {"value": text}} for n, text in enumerate(AWKWARD)),
    {"id": "rate", "scorer": "number", "config": {"tolerance": 1e-9}, "min_pass_rate": 1 / 3, "confidence": 0.9},
    {"id": "small", "scorer": "score", "config": {"min": 0, "max": 1e22}, "min_pass_rate": 0.005},
    {"id": "all", "scorer": "length", "config": {"min": 0, "max": 9, "unit": "words"}, "min_pass_rate": 1},
    {"id": "where", "scorer": "exact", "where": METADATA | {"topic": ["law", 7]}, "min_assurance": "reported"},
    {"id": "parts", "scorer": "exact", "negate": True, "output": {"path": "a", "regex": ""}},
    {"id": "schema", "scorer": "json_schema", "config": {"schema": {"const": [1.0, 10**20, "\udc00\x7f"]}}},
    {"id": "own", "per_example": True, "required": False, "expected": {"regex": "(.+)"}},
    {"id": "baseline", "scorer": "exact", "no_worse_than": {"margin": 0}, "min_repeats_passed": 2},
    {"id": "trace", "scorer": "exact", "accept_redacted": True},
    {"id": "run", "scorer": "command", "config": {"run": "make\ntest", "files": {"a.py": "x\r\n", "b.py": ""}}},
    {"id": "subject", "scorer": "json_valid", "scope": "subject"},
]
