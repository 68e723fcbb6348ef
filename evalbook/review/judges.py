"""What makes two results the work of the same judge."""

import json

from evalbook.rules.digests import digest_of
from evalbook.rules.values import JsonObject
from evalbook.scorers.checks import Check, fingerprints
from evalbook.suites.models import SuiteVersion
from evalbook.targets.judging import judge_of


def judge_digest(version: SuiteVersion, check: Check, models: JsonObject) -> str:
    """`models` are model connections' settings by name. A check with no model is one judge within its suite."""
    deciding: object = version.suite_id
    if check.runs_in == "model":
        model = models.get(judge_of(check).model, {})
        deciding = [model.get(name) for name in ("base_url", "model", "parameters")]
    return digest_of(json.dumps([fingerprints([check]), deciding], sort_keys=True).encode())[-24:]
