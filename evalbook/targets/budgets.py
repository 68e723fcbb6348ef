"""A hard limit on what model calls may cost, shared by any number of evaluations."""

from sqlalchemy import func, select

from evalbook.accounts.access import Actor
from evalbook.platform.database import add, db, transaction
from evalbook.rules.refusal import invalid_field
from evalbook.rules.validation import load
from evalbook.rules.values import JsonObject
from evalbook.targets.chat import token_cap
from evalbook.targets.models import NANOS_PER_USD, Budget, CallShare
from evalbook.targets.schemas import BudgetSchema
from evalbook.targets.shares import is_live


def create_budget(actor: Actor, budget_usd: float) -> Budget:
    actor.require("member", "set a budget")
    limit = load(BudgetSchema(), {"budget_usd": budget_usd})["budget_usd"]
    with transaction():
        return add(Budget(project_id=actor.project_id, limit_nanos=round(limit * NANOS_PER_USD)))


def require_worst_case(model: JsonObject, parameters: JsonObject | None = None) -> None:
    """Refuse a budget for a model whose calls have no known worst case."""
    if not model["prices"]:
        problem = f"A budget needs the prices of the model “{model['name']}”."
    elif not token_cap(model["parameters"] | (parameters or {})):
        problem = f"A budget needs max_tokens or max_completion_tokens in the parameters of “{model['name']}”."
    else:
        return
    raise invalid_field("budget_usd", problem, "BUDGET_NOT_ENFORCEABLE")


def reserved_by_others(budget_id: int, share_id: int | None) -> int:
    """What calls under way may yet give back. A dead worker's reservations stay committed for good."""
    total = select(func.sum(CallShare.reserved_nanos)).filter_by(budget_id=budget_id)
    return int(db.session.scalar(total.where(is_live(), CallShare.id != share_id)) or 0)
