"""The checks that give the known results of public data."""

import re

GSM8K_FIELDS = {"input": "question", "expected": "answer"}
GSM8K_CHECK = {
    "id": "answer",
    "scorer": "number",
    "output": {"regex": "A: *(.+)"},
    "expected": {"regex": "#### (.+)"},
    "min_pass_rate": 0.35,
}


def ifeval_checks(rule, settings):
    if rule == "punctuation:no_comma":
        yield {"id": "no_comma", "scorer": "contains", "config": {"value": ","}, "negate": True}
    if rule == "detectable_format:json_format":
        yield {"id": "json", "scorer": "json_valid"}
        yield {"id": "fenced_json", "scorer": "json_valid", "config": {"allow_fence": True}}
    if rule == "keywords:existence":
        yield {"id": "keywords", "scorer": "contains", "config": {"value": settings["keywords"], "ignore_case": True}}
    if rule == "keywords:forbidden_words":
        config = {"value": settings["forbidden_words"], "ignore_case": True, "whole_word": True}
        yield {"id": "forbidden", "scorer": "contains", "config": config, "negate": True}
    if rule == "startend:end_checker":
        pattern = re.escape(settings["end_phrase"].strip()) + r'"*\s*$'
        yield {"id": "ending", "scorer": "regex", "config": {"pattern": pattern, "ignore_case": True}}
