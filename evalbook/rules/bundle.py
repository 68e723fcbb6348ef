"""The files of a reproducibility bundle."""

from evalbook.rules.values import JsonObject

MANIFEST = "manifest.json"
REPORT = "report.json"
SUITE = "suite.json"
DATASET = "dataset.jsonl"
RESULTS = "results.jsonl"
# A line for each line of RESULTS: the case's bodies, or `null` where they were erased.
OUTPUTS = "outputs.jsonl"
MEMBERS = (MANIFEST, REPORT, SUITE, DATASET, RESULTS, OUTPUTS)
# Only where the report has a baseline: that evaluation's statuses and scores, a line for each example.
BASELINE = "baseline.jsonl"
ERASED = "null"


def manifest_of(body: JsonObject) -> JsonObject:
    """Taken from the signed body, so that it too can be checked."""
    return {name: body[name] for name in ("format", "mode", "execution_mode", "repeats", "scorers")}
