"""The form that starts an experiment: what was typed, and the request that it makes."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from string import ascii_uppercase

from flask import request

from evalbook.experiments.plan import about_variant
from evalbook.experiments.playground_variants import SavedVariant
from evalbook.experiments.schemas import FIELDS_OF_MODE, ExperimentSchema
from evalbook.rules.limits import MAX_VARIANTS
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.validation import load
from evalbook.rules.values import JsonObject
from evalbook.web.experiment_prompts import PromptDraft, numbered
from evalbook.web.outputs_upload import read_batch

_SHARED_FIELDS = ("name", "mode", "execution_mode", "repeats", "budget_usd")


@dataclass
class VariantDraft:
    """`slot` numbers its fields. It stays when another variant is removed, so that a chosen file stays with it."""

    slot: int
    name: str
    prompt: PromptDraft

    @property
    def prefix(self) -> str:
        return self.prompt.prefix

    def typed(self, name: str) -> str:
        return request.form.get(self.prefix + name, "")

    def as_variant(self, execution_mode: str, *, with_files: bool) -> JsonObject:
        if execution_mode == "managed_prompt":
            return self.prompt.as_prompt()
        if execution_mode == "http_target":
            if not self.typed("binding_id"):
                raise invalid_field("binding_id", "Choose an endpoint.")
            return {"binding_id": self.typed("binding_id")}
        if self.typed("evaluation_id"):
            return {"evaluation_id": self.typed("evaluation_id")}
        return {"outputs": read_batch(self.prefix) if with_files else []}


@dataclass
class ExperimentDraft:
    shared: dict[str, str]
    variants: list[VariantDraft] = field(default_factory=list)
    # The same form sent twice starts one experiment.
    key: str = field(default_factory=lambda: secrets.token_urlsafe(16))

    @staticmethod
    def from_request() -> ExperimentDraft:
        """With the buttons that add and remove applied. It always has two variants or more."""
        draft = ExperimentDraft({name: request.values.get(name, "").strip() for name in (*_SHARED_FIELDS, "suite_id")})
        if draft.shared["execution_mode"] not in FIELDS_OF_MODE:
            draft.shared["execution_mode"] = "existing_outputs"
        draft.key, action = request.form.get("form_key") or draft.key, request.form.get("action")
        for slot in numbered("variants.")[: MAX_VARIANTS + 1]:
            prefix = f"variants.{slot}."
            if action != f"{prefix}remove":
                name = request.form.get(f"{prefix}name", "").strip() or draft._free_name()
                draft.variants.append(VariantDraft(slot, name, PromptDraft.from_form(prefix)))
        for _ in range(max(2 - len(draft.variants), action == "add_variant")):
            draft._add_variant()
        return draft

    def open_saved(self, saved: Sequence[SavedVariant]) -> None:
        """Apply the button that fills a variant in from a saved one."""
        for variant in self.variants:
            for one in saved:
                if request.form.get("action") == f"{variant.prefix}open.{one.id}":
                    variant.name, variant.prompt = one.name, PromptDraft.from_prompt(variant.prefix, one.prompt)

    def _free_name(self) -> str:
        taken = {variant.name for variant in self.variants}
        return next(letter for letter in ascii_uppercase if letter not in taken)

    def _add_variant(self) -> None:
        """It starts from the last one's prompt, since a variant is usually a small change."""
        slot = self.variants[-1].slot + 1 if self.variants else 0
        last = self.variants[-1].prompt if self.variants else PromptDraft("")
        self.variants.append(VariantDraft(slot, self._free_name(), replace(last, prefix=f"variants.{slot}.")))

    def as_request(self, *, with_files: bool) -> JsonObject:
        variants = []
        for index, variant in enumerate(self.variants):
            with about_variant(index, variant.name):
                source = variant.as_variant(self.shared["execution_mode"], with_files=with_files)
            variants.append({"name": variant.name} | source)
        given = {name: self.shared[name] for name in _SHARED_FIELDS if self.shared[name]}
        loaded: JsonObject = load(
            ExperimentSchema(), given | {"suite": {"id": self.shared["suite_id"]}, "variants": variants}
        )
        return loaded

    def marked(self, refusal: Refusal) -> Refusal:
        """The refusal with its fields named as this form names them."""
        fields = {}
        for name, problems in refusal.fields.items():
            parts = name.split(".")
            if parts[0] == "variants" and parts[1:]:
                parts[1] = str(self.variants[int(parts[1])].slot)
            fields["suite_id" if parts[0] == "suite" else ".".join(parts)] = problems
        for variant in self.variants:
            variant.prompt.drop_blank_messages()
        return Refusal(refusal.code, refusal.message, status=refusal.status, fields=fields)
