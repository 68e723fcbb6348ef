"""The scorer for what a user's own function said. The function runs in its user's process, never here."""

from dataclasses import dataclass

from marshmallow import fields

from evalbook.rules.values import Json, excerpt
from evalbook.scorers.base import LARGEST_SCORE, NO_EXPECTED, Sample, Score, Scorer, scorer, setting
from evalbook.scorers.settings import Text

# In an output's metadata, under each function's key: `{value, reason}`, `{error}` or `{needs_expected}`.
ANSWERS_KEY = "functions"


@scorer("function", version=1)
@dataclass(frozen=True)
class Function(Scorer):
    """Takes the answer that a Python function gave in evalbook.evaluate, which is sent with the output."""

    reads = ("output", "output_metadata")

    key: str = setting(Text(required=True), "The key that its answers are sent under.")
    fingerprint: str = setting(Text(required=True), "Changes with the function, so that comparisons notice.")
    threshold: float | None = setting(fields.Float(), "The lowest score that passes. Without it, it answers a bool.")

    @property
    def graded(self) -> bool:  # type: ignore[override]
        return self.threshold is not None

    def score(self, sample: Sample) -> Score:
        # An endpoint that EvalBook called must not be able to mark its own work as observed.
        answer = _part(_part(sample.output_metadata, ANSWERS_KEY), self.key)
        if sample.assurance != "reported" or not isinstance(answer, dict):
            return Score.unsupported("No answer of this function was reported. It runs only in evalbook.evaluate.")
        if "needs_expected" in answer:
            return NO_EXPECTED
        if "error" in answer:
            return Score.error(str(answer["error"]))
        reason = answer.get("reason")
        return self._judge(answer.get("value"), reason if isinstance(reason, str) else None)

    def _judge(self, value: Json, reason: str | None) -> Score:
        if self.threshold is None:
            if isinstance(value, bool):
                return Score("pass", 1.0, reason) if value else Score.failed(reason or "The function returned False.")
            return Score.error(f"The function returned {excerpt(value)}. Return a bool, or give the check a threshold.")
        if type(value) not in (int, float) or not abs(value) <= LARGEST_SCORE:
            return Score.error(f"The function returned {excerpt(value)}. A check with a threshold needs a score.")
        if value >= self.threshold:
            return Score("pass", float(value), reason)
        return Score.failed(reason or f"The score is {value}; it needs {self.threshold}.", float(value))

    def describe_pass(self, sample: Sample) -> str:
        return "The function accepts the output"


def _part(value: Json, key: str) -> Json:
    return value.get(key) if isinstance(value, dict) else None
