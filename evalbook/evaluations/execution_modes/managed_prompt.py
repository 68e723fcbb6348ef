"""Outputs that EvalBook gets by running a prompt through a model connection."""

from evalbook.accounts.access import Actor
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.call_settings import require_template_fits
from evalbook.evaluations.execution_modes.base import ExecutionMode
from evalbook.rules.validation import load
from evalbook.rules.values import JsonObject
from evalbook.targets.budgets import require_worst_case
from evalbook.targets.chat import ChatEndpoint, PromptedModel, render_messages
from evalbook.targets.manage import model_named
from evalbook.targets.schemas import PromptSchema


class ManagedPrompt(ExecutionMode):
    def __init__(self, actor: Actor, admission: Admission) -> None:
        super().__init__(actor, admission)
        self.settings["prompt"] = prompt = load(PromptSchema(), admission.settings["prompt"])
        self.settings["model"] = model = model_named(actor, prompt["model"]).snapshot()
        if self.settings.get("budget_id"):
            require_worst_case(model, prompt["parameters"])
        require_template_fits(admission.version, lambda names: render_messages(prompt, names), "messages")

    @classmethod
    def target(cls, settings: JsonObject) -> PromptedModel:
        return PromptedModel(ChatEndpoint(settings["model"]), settings["prompt"])


MODE = ManagedPrompt
