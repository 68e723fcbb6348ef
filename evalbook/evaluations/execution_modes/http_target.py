"""Outputs that EvalBook fetches from the customer's endpoint, one call for each example and repeat."""

from evalbook.accounts.access import Actor
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.call_settings import require_template_fits
from evalbook.evaluations.execution_modes.base import ExecutionMode
from evalbook.rules.values import JsonObject
from evalbook.targets.bindings import BindingEndpoint
from evalbook.targets.models import Binding
from evalbook.targets.templates import render_value


class HttpTarget(ExecutionMode):
    def __init__(self, actor: Actor, admission: Admission) -> None:
        super().__init__(actor, admission)
        assert admission.binding_id is not None
        self.settings["binding"] = binding = actor.get(Binding, admission.binding_id).snapshot()
        require_template_fits(admission.version, lambda names: render_value(binding["body"], names), "binding_id")

    @classmethod
    def target(cls, settings: JsonObject) -> BindingEndpoint:
        return BindingEndpoint(settings["binding"])


MODE = HttpTarget
