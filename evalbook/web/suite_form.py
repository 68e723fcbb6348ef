"""The suite form between two requests: what it holds, and the definition that it stands for."""

import inspect
from collections.abc import Mapping
from itertools import count, islice
from typing import Any

from marshmallow import Schema, fields, missing
from werkzeug.datastructures import MultiDict

from evalbook.evaluations.trial import Trial
from evalbook.rules.limits import MAX_CHECKS
from evalbook.rules.modes import MODES
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import load
from evalbook.rules.values import Json, JsonObject
from evalbook.scorers.base import SCORERS, settings_schema
from evalbook.scorers.check_schema import CheckSchema
from evalbook.suites.importing.conversion import ProposedCheck
from evalbook.suites.models import SuiteVersion
from evalbook.suites.schemas import SuiteSchema
from evalbook.web.suite_controls import Group, Items, row_names
from evalbook.web.suite_entries import Control, Entry, Form

_FIRST_SCORER = "exact"
_ALWAYS_SHOWN = ("id", "scorer", "min_pass_rate", "config")
_SELECTORS = ("output", "expected")


def describe_scorer(name: str) -> str:
    return (inspect.getdoc(SCORERS[name]) or "").partition("\n")[0]


class _Refusable(Group):
    def loaded(self, schema: Schema) -> JsonObject:
        """The value as the schema loads it. A Refusal's fields are for `mark_refusal`."""
        definition: JsonObject = load(schema, self.value())
        if self.has_problems():
            raise Refusal("INVALID", "Some fields are wrong.", fields={"": []})
        return definition

    def mark_refusal(self, refusal: Refusal) -> None:
        for name, problems in refusal.fields.items():
            self.mark(name.split("."), problems)


class CheckForm(_Refusable):
    def __init__(self) -> None:
        super().__init__(CheckSchema(), without=("scorer", "config"))
        self._choose(_FIRST_SCORER)
        self.scorer_changed = False
        self.typed_output = Entry(fields.String(), multiline=True)
        self.trial: Trial | None = None
        self.why_proposed = ""

    def _choose(self, scorer: str) -> None:
        self.scorer = scorer if scorer in SCORERS else _FIRST_SCORER
        self.controls["config"] = Group(settings_schema(self.scorer))

    @property
    def folded(self) -> Mapping[str, Control]:
        """Selectors first, then like with like. A context that is set stays in sight, or it would be lost unseen."""
        is_judge = SCORERS[self.scorer].runs_in == "model" and not self.is_per_example
        hidden = () if is_judge or self.controls["context"].is_set() else ("context",)
        names = sorted(self.controls, key=lambda name: self.controls[name].kind)
        return {name: self.controls[name] for name in (*_SELECTORS, *names) if name not in (*_ALWAYS_SHOWN, *hidden)}

    @property
    def is_per_example(self) -> bool:
        return self.controls["per_example"].value() is True

    def fill(self, value: Json) -> None:
        self._choose(value.get("scorer", ""))
        super().fill(value)

    def read(self, form: Form, name: str) -> None:
        shown = form.get(f"{name}.scorer:shown", "")
        self._choose(shown)
        super().read(form, name)
        self.typed_output.read(form, f"{name}:output")
        if (chosen := form.get(f"{name}.scorer", shown)) != shown:
            self._choose(chosen)
            self.scorer_changed = True
        if self.is_per_example:
            self._choose(self.scorer)

    def value(self) -> Json:
        return (super().value() or {}) | ({} if self.is_per_example else {"scorer": self.scorer})


class _Checks(Items):
    def __init__(self) -> None:
        super().__init__(fields.Raw(), fields.Raw())

    def new_row(self) -> CheckForm:
        return CheckForm()

    def read(self, form: Form, name: str) -> None:
        for row_name in islice(row_names(form, name), MAX_CHECKS + 1):
            self.rows.append(self.new_row())
            self.rows[-1].read(form, row_name)

    def value(self) -> Json:
        return [row.value() for row in self.rows]


class SuiteForm(_Refusable):
    def __init__(self) -> None:
        super().__init__(SuiteSchema(), without=("modes", "dataset", "checks"))
        self.options = {name: control for name, control in self.controls.items() if name != "name"}
        self.check_list = self.controls["checks"] = _Checks()
        self.modes = ["offline"]
        self.dataset_id = self.dataset_version = self._shown_dataset_id = ""
        self.activate = True
        # These two have markup of their own, and only need a place for their problems.
        self._plain = {name: Control(fields.Raw()) for name in ("modes", "dataset")}

    @classmethod
    def blank(cls, dataset_id: str) -> SuiteForm:
        form = cls()
        form.dataset_id = dataset_id
        return form

    @classmethod
    def of(cls, version: SuiteVersion) -> SuiteForm:
        form = cls()
        form.fill(version.definition)
        form.modes = version.modes
        if dataset := version.dataset_version:
            form.dataset_id, form.dataset_version = str(dataset.dataset_id), str(dataset.number)
        return form

    @classmethod
    def posted(cls, posted: MultiDict[str, str]) -> SuiteForm:
        form = cls()
        form.read(posted, "")
        form.modes, form.activate = posted.getlist("modes"), "activate" in posted
        form.dataset_id, form._shown_dataset_id = posted.get("dataset.id", ""), posted.get("dataset.id:shown", "")
        if form.dataset_id == form._shown_dataset_id:
            form.dataset_version = posted.get("dataset.version", "")
        return form

    def parts(self) -> Mapping[str, Control]:
        return self.controls | self._plain

    @property
    def checks(self) -> list[CheckForm]:
        return [row for row in self.check_list.rows if isinstance(row, CheckForm)]

    @property
    def mode_choices(self) -> list[str]:
        """Browsers post in the page's order, and the order of modes is part of a version's digest."""
        chosen = iter(dict.fromkeys(mode for mode in self.modes if mode in MODES))
        return [next(chosen) if mode in self.modes else mode for mode in MODES]

    @property
    def dataset(self) -> dict[str, Any] | None:
        return {"id": self.dataset_id, "version": self.dataset_version or None} if self.dataset_id else None

    def name_after_dataset(self, names: Mapping[str, str]) -> None:
        """When another dataset is chosen, unless the name is the user's own. `names` are the datasets', by id."""
        name = self.controls["name"]
        if self.dataset_id != self._shown_dataset_id and name.value() in (missing, names.get(self._shown_dataset_id)):
            name.fill(names.get(self.dataset_id, ""))

    def propose(self, proposals: list[ProposedCheck]) -> None:
        for proposal in proposals:
            check = CheckForm()
            check.fill(proposal.definition)
            check.why_proposed = proposal.summary
            self.check_list.rows.append(check)
        if not proposals:
            self.add_check()

    def add_check(self) -> None:
        taken = [check.controls["id"].value() for check in self.checks]
        names = (f"check-{number}" for number in count(len(taken) + 1))
        check = CheckForm()
        check.controls["id"].fill(next(name for name in names if name not in taken) if taken else "answer")
        self.check_list.rows.append(check)

    def value(self) -> Json:
        return {**super().value(), "modes": self.modes, "dataset": self.dataset}
