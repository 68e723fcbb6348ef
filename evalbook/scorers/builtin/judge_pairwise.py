"""The pairwise judge. Models favour a position, so it is asked in both orders."""

from dataclasses import dataclass

from marshmallow import fields

from evalbook.rules.values import Json, JsonObject
from evalbook.scorers.base import Sample, Score, scorer, setting
from evalbook.scorers.builtin import judge

# Whose output each letter is, in the first order and in the second.
_ORDERS = ({"a": "win", "b": "loss", "tie": "tie"}, {"a": "loss", "b": "win", "tie": "tie"})
_VALUES = {"win": 1.0, "tie": 0.5, "loss": 0.0}
_SENTENCES = {
    "win": "The judge prefers this output in both orders.",
    "loss": "The judge prefers the baseline's output in both orders.",
    "tie": "The judge finds the outputs equal in both orders.",
}


@scorer("pairwise", version=1)
@dataclass(frozen=True)
class Pairwise(judge.ModelScorer):
    """Passes when a model prefers the output to the baseline's, whichever it is shown first."""

    compares = True
    graded = True

    allow_tie: bool = setting(fields.Boolean(), "Also pass when neither order prefers the baseline.", default=False)

    def describe_pass(self, sample: Sample) -> str:
        return "The judge does not prefer the baseline's output"

    def instructions(self) -> tuple[str, str]:
        return (
            "Decide which of the two outputs, A and B, better meets the rubric. Their order and length do not matter.",
            '"reason" (one or two sentences) and "winner" ("A", "B" or "tie")',
        )

    def arrangements(self, output: Json, baseline: Json) -> list[JsonObject]:
        return [{"output_a": output, "output_b": baseline}, {"output_a": baseline, "output_b": output}]

    def read(self, replies: list[judge.JudgeReply], questions: list[judge.Messages]) -> Score:
        orders = []
        try:
            for meaning, reply, question in zip(_ORDERS, replies, questions, strict=True):
                found = judge.read_object(reply, question)
                outcome = meaning[judge.read_choice(found, "winner", tuple(meaning))]
                orders.append({"outcome": outcome, "reason": judge.read_reason(found)})
        except judge.Unreadable as error:
            return error.score()
        outcomes = {order["outcome"] for order in orders}
        consistent = len(outcomes) == 1
        outcome = orders[0]["outcome"] if consistent else "tie"
        passed = outcome == "win" or (self.allow_tie and "loss" not in outcomes)
        return Score(
            "pass" if passed else "fail",
            _VALUES[outcome],
            _SENTENCES[outcome] if consistent else "The judge changed its answer with the order, so this is a tie.",
            facts={"pairwise": outcome, "consistent": consistent},
            detail={"orders": orders},
            negatable=consistent,
        )
