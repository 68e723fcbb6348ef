"""From a judge's check and a sample to the calls that it takes, and from their answers to a result."""

from dataclasses import dataclass

from evalbook.rules.evidence import Result
from evalbook.rules.modes import lowest_assurance
from evalbook.rules.values import Json
from evalbook.scorers.base import Sample, Score
from evalbook.scorers.builtin.judge import JudgeReply, Messages, ModelScorer
from evalbook.scorers.checks import SCORER_ASSURANCE, Check
from evalbook.scorers.selectors import Selector
from evalbook.targets.endpoints import Answer


def judge_of(check: Check) -> ModelScorer:
    assert check.rule is not None
    assert isinstance(check.rule.scorer, ModelScorer)
    return check.rule.scorer


@dataclass(frozen=True)
class Judging:
    """With no `questions`, the score is known without asking."""

    check: Check
    sample: Sample
    assurance: str
    questions: list[Messages]
    known: Score | None = None

    def result(self, answers: list[Answer]) -> Result:
        assert self.check.rule is not None
        score = self.known or self.check.rule.conclude(self._read(answers), self.sample)
        return self.check.result(score, self.assurance)

    def _read(self, answers: list[Answer]) -> Score:
        judge = judge_of(self.check)
        if failed := next((answer for answer in answers if answer.error), None):
            score = Score.error(f"The judge gave no verdict. {failed.error}")
        else:
            replies = [JudgeReply(answer.output, answer.output_metadata["finish_reason"]) for answer in answers]
            score = judge.read(replies, self.questions)
        calls = [
            {
                "reply": answer.reply if answer.error else answer.output,
                "usage": answer.usage,
                "cost_usd": answer.cost_usd,
                "latency_ms": answer.latency_ms,
            }
            for answer in answers
        ]
        return score._replace(detail={"model": judge.model, **(score.detail or {}), "calls": calls})


def prepare_judging(check: Check, sample: Sample, baseline: Sample | None = None) -> Judging:
    """`baseline` is the same example's sample in the baseline, for a judge that compares."""
    judge = judge_of(check)
    baseline = baseline if judge.compares else None
    assurance = lowest_assurance([SCORER_ASSURANCE, sample.assurance, (baseline or sample).assurance])
    selected = _shown(check, sample)
    if isinstance(selected, Score):
        return Judging(check, sample, assurance, [], selected)
    rival = baseline and _shown(check, baseline)
    if isinstance(rival, Score):
        lacking = Score.unsupported(f"The baseline has no output to compare with. {rival.reason}")
        return Judging(check, sample, assurance, [], lacking)
    context = _context(check, sample)
    questions = context if isinstance(context, Score) else judge.ask(selected, context, rival and rival.output)
    if isinstance(questions, Score):
        return Judging(check, sample, assurance, [], questions)
    return Judging(check, selected, assurance, questions)


def _shown(check: Check, sample: Sample) -> Sample | Score:
    assert check.rule is not None
    if reason := sample.source.get("withheld_from_judges"):
        return Score.unsupported(reason)
    return check.obstacle(sample) or check.rule.select(sample)


def _context(check: Check, sample: Sample) -> Json:
    if not (wanted := check.definition.get("context")):
        return None
    redacted = any(place[:1] == [wanted["from"]] for place in sample.source.get("redacted", ()))
    if redacted and not check.definition.get("accept_redacted"):
        return Score.unsupported("Redaction changed the context. Set accept_redacted to judge by the cleaned value.")
    try:
        context = Selector(wanted.get("path")).select(getattr(sample, wanted["from"]))
    except ValueError as error:
        return Score.error(f"The context could not be selected: {error}.")
    if context is None:
        return Score.unsupported(f"This case has no context at {wanted.get('path', '$')} in its {wanted['from']}.")
    return context
