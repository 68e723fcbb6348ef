"""What a finished evaluation took in time and money."""

from math import ceil, fsum

from sqlalchemy import func, select

from evalbook.evaluations.models import Case, CaseResult, Evaluation, Output
from evalbook.evaluations.read import ACCEPTED_OUTPUT
from evalbook.platform.bulk import fetch_rows, stream_rows
from evalbook.platform.database import db
from evalbook.rules.values import JsonObject, decode


def figures_of(evaluation: Evaluation) -> JsonObject:
    """Latency is that of the calls which gave an output. A cost is unknown, not zero, if any output lacks one."""
    outputs = select().select_from(Case).join(Output, ACCEPTED_OUTPUT).where(Case.evaluation_id == evaluation.id)
    answered = outputs.where(Output.problem.is_(None))
    count, timed, priced = fetch_rows(
        answered.add_columns(func.count(), func.count(Output.latency_ms), func.count(Output.cost_usd))
    )[0]
    latencies = answered.add_columns(Output.latency_ms).where(Output.latency_ms.is_not(None))

    def latency_at(share: float) -> float | None:
        ranked = latencies.order_by(Output.latency_ms).offset(ceil(share * timed) - 1).limit(1)
        return db.session.scalar(ranked) if timed else None

    # Summed as shares of the count, so that absurd reported costs cannot overflow.
    mean = (
        db.session.scalar(outputs.add_columns(func.sum(Output.cost_usd / float(count))))
        if 0 < count == priced
        else None
    )
    cost = mean * count if mean is not None and mean < 1e100 else None
    return {
        "outputs": count,
        "median_latency_ms": latency_at(0.5),
        "p95_latency_ms": latency_at(0.95),
        "cost_usd": cost,
        "judge_cost_usd": _judge_cost(evaluation),
    }


def _judge_cost(evaluation: Evaluation) -> float | None:
    """Of the calls that a judge answered. None with no judge, or where one of them has no known cost."""
    judges = [check.id for check in evaluation.suite_version.checks if check.runs_in == "model"]
    total = 0.0
    for check_id in judges:
        details = select(Case.id, CaseResult.detail_json).join(CaseResult).where(CaseResult.check_id == check_id)
        for rows in stream_rows(details.where(Case.evaluation_id == evaluation.id), Case.id):
            calls = [call for _, detail in rows for call in (decode(detail) or {}).get("calls", ())]
            costs = [call["cost_usd"] for call in calls if call["latency_ms"] is not None]
            if None in costs:
                return None
            total += fsum(costs)
    return total if judges else None
