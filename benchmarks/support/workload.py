"""Seeded support replies and three checks, whose pass counts are known from how the replies were spoilt."""

import json
from collections import Counter
from pathlib import Path
from random import Random

CLOSING = "Status: resolved"
CHECKS = [
    {"id": "exact", "scorer": "exact", "min_pass_rate": 0.5},
    {"id": "contains", "scorer": "contains", "config": {"value": CLOSING}, "min_pass_rate": 0.5},
    {"id": "regex", "scorer": "regex", "config": {"pattern": r"TKT-\d{6}"}, "min_pass_rate": 0.5},
]
_QUESTION_CHARACTERS, _REPLY_CHARACTERS, _SPOILT_SHARE = 200, 400, 0.2
_VOCABULARY = "we your parcel was sent on and will arrive by please check login password reset link plan charge it"


class Workload:
    def __init__(self, size: int, random: Random) -> None:
        prose = " ".join(random.choices(_VOCABULARY.split(), k=200_000))

        def passage(length: int) -> str:
            start = random.randrange(len(prose) - length)
            return prose[start : start + length].replace(" ", "_", 1).strip()

        self.rows, self.passes = [], Counter()
        for number in range(size):
            spoilt = random.random() < _SPOILT_SHARE
            keeps_closing, keeps_ticket = (not spoilt or random.random() < 0.5 for _ in range(2))
            body, ticket = passage(_REPLY_CHARACTERS - 28), f"TKT-{random.randrange(1_000_000):06}"
            output = f"{body} {CLOSING if keeps_closing else 'Status: open'} {ticket if keeps_ticket else 'TKT-none'}"
            self.rows.append(
                {
                    "id": f"q{number:06}",
                    "input": passage(_QUESTION_CHARACTERS),
                    "expected": f"{body} {CLOSING} {ticket}",
                    "output": f"Sorry, {output}" if spoilt else output,
                }
            )
            self.passes.update(exact=int(not spoilt), contains=int(keeps_closing), regex=int(keeps_ticket))

    def examples(self) -> list[dict]:
        return [{name: row[name] for name in ("id", "input", "expected")} for row in self.rows]

    def outputs(self, column: str = "output") -> list[dict]:
        return [{"example_id": row["id"], "output": row[column]} for row in self.rows]

    def write_suite(self, folder: Path) -> Path:
        with (folder / "replies.jsonl").open("w") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in self.rows)
        suite = folder / "suite.yaml"
        suite.write_text(json.dumps({"name": "replies", "dataset": {"path": "replies.jsonl"}, "checks": CHECKS}))
        return suite

    def require_right(self, report: dict) -> None:
        found = {check["id"]: (check["counts"]["pass"], check["counts"]["fail"]) for check in report["body"]["checks"]}
        known = {check: (passes, len(self.rows) - passes) for check, passes in self.passes.items()}
        assert found == known, f"The report has {found}, and the right counts are {known}."
        assert report["signature"]["value"]
