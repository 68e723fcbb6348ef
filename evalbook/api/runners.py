from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.accounts.keys import key_as_actor
from evalbook.api.routing import PageQuery, json_body, route
from evalbook.api.shapes import Time
from evalbook.evaluations.read import get_evaluation
from evalbook.platform.paging import Page, page_of
from evalbook.platform.serving import bearer_token
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import load
from evalbook.rules.values import JsonObject
from evalbook.verification.exchange import exchange
from evalbook.verification.models import Runner
from evalbook.verification.runners import register_runner, revoke_runner, runner_with_token
from evalbook.verification.schemas import ExchangeSchema, RunnerSchema
from evalbook.verification.waiting import RunnerWork, runner_work

_EXCHANGE = ExchangeSchema()


class RunnerAnswer(Schema):
    id = fields.Integer()
    name = fields.String()
    isolation = fields.String()
    online = fields.Boolean()
    seen_at = Time(allow_none=True)


class NewRunnerAnswer(RunnerAnswer):
    token = fields.String(metadata={"description": "For EVALBOOK_RUNNER_TOKEN. It is never shown again."})


class RunnerWorkAnswer(Schema):
    waiting = fields.Integer()
    running = fields.Integer()
    runners_online = fields.Integer()
    waits_for_a_runner = fields.Boolean()


@route("POST", "/runners", role="admin", body=RunnerSchema, answer=NewRunnerAnswer, status=201, once="atomic")
def create_runner(actor: Actor, body: JsonObject) -> JsonObject:
    """Register a runner. It can never claim more isolation than this."""
    runner, token = register_runner(actor, **body)
    return dict(RunnerAnswer().dump(runner), token=token)


@route("GET", "/runners", role="admin", query=PageQuery, answer=RunnerAnswer)
def list_runners(actor: Actor, query: JsonObject) -> Page[Runner]:
    """List the runners, and whether each is online."""
    return page_of(actor.select(Runner), Runner.id, **query)


@route("DELETE", "/runners/<id:runner_id>", role="admin")
def delete_runner(actor: Actor, runner_id: int) -> None:
    """Revoke a runner's token. Its work goes to the others."""
    revoke_runner(actor, runner_id)


@route("GET", "/evaluations/<id:evaluation_id>/commands", answer=RunnerWorkAnswer)
def get_commands(actor: Actor, evaluation_id: int) -> RunnerWork:
    """Count an evaluation's commands that wait or run, and the runners that could take them."""
    return runner_work(get_evaluation(actor, evaluation_id))


@route("POST", "/runner/exchange", role=None)
def exchange_work() -> JsonObject:
    """Hand in results, renew leases and claim tasks.

    Only `evalbook runner` calls this, with a runner's token as the bearer token.
    """
    token = bearer_token()
    if token.startswith("ebk_"):
        key_as_actor(token)
        raise Refusal("FORBIDDEN", "This is an API key. A runner needs a runner's token, from Settings.", status=403)
    return exchange(runner_with_token(token), load(_EXCHANGE, json_body()))
