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
# For whoever is handed a bundle. It is checked like the rest, so other words make another format.
_HOW_TO_VERIFY = (
    "Install EvalBook and run `evalbook verify BUNDLE.zip --key KEY.pem` on the zip file as it was downloaded. "
    "Get the key from whoever runs the EvalBook that signed it, not from whoever sent it."
)


def manifest_of(body: JsonObject) -> JsonObject:
    """Taken from the signed body, so that it too can be checked."""
    facts = {name: body[name] for name in ("format", "mode", "execution_mode", "repeats", "scorers")}
    return {"how_to_verify": _HOW_TO_VERIFY} | facts
