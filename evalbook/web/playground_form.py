"""The playground's columns as they were typed. Their fields are those of the form that starts an experiment."""

from dataclasses import replace
from itertools import count

from flask import request

from evalbook.experiments.playground import MOST_PROMPTS
from evalbook.experiments.playground_variants import SavedVariant
from evalbook.rules.refusal import Refusal
from evalbook.web.experiment_form import VariantDraft
from evalbook.web.experiment_prompts import PromptDraft, numbered


def typed_columns() -> list[VariantDraft]:
    """With the buttons that add and remove applied. There is always one."""
    action, columns = request.form.get("action"), []
    for slot in numbered("variants.")[:MOST_PROMPTS]:
        prefix = f"variants.{slot}."
        if action != f"{prefix}remove":
            name = request.form.get(f"{prefix}name", "").strip() or f"Prompt {slot + 1}"
            columns.append(VariantDraft(slot, name, PromptDraft.from_form(prefix)))
    if not columns or action == "add_variant":
        add_column(columns, columns[-1].prompt if columns else PromptDraft(""))
    return columns


def add_column(columns: list[VariantDraft], prompt: PromptDraft, name: str | None = None) -> None:
    if len(columns) == MOST_PROMPTS:
        return
    slot, taken = columns[-1].slot + 1 if columns else 0, {column.name for column in columns}
    name = name or next(free for number in count(1) if (free := f"Prompt {number}") not in taken)
    columns.append(VariantDraft(slot, name, replace(prompt, prefix=f"variants.{slot}.")))


def open_variant(columns: list[VariantDraft], variant: SavedVariant) -> None:
    """In place of a column that nobody has written in, else beside the others."""
    last = columns[-1].prompt
    if last == PromptDraft(last.prefix, last.model):
        columns.pop()
    if len(columns) == MOST_PROMPTS:
        raise Refusal("TOO_LARGE", f"There is room for {MOST_PROMPTS} prompts. Remove one first.")
    add_column(columns, PromptDraft.from_prompt("", variant.prompt), variant.name)


def typed_example_ids() -> list[str]:
    return [key for line in request.form.get("examples", "").splitlines() if (key := line.strip())]
