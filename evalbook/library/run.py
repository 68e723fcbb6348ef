"""One run of a plan, from pinning its suite to its reports."""

from contextlib import suppress
from pathlib import Path
from uuid import UUID

from evalbook.client import Upload
from evalbook.client.shapes import Evaluation
from evalbook.library.bookmark import Bookmark, bookmark_path
from evalbook.library.outcome import Outcome, Outcomes
from evalbook.library.pinning import pin_suite
from evalbook.library.place import Place
from evalbook.library.plan import Plan, Variant
from evalbook.library.text import warn
from evalbook.library.wait import ShowProgress, wait_for
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.values import JsonObject
from evalbook.scorers.checks import Check
lazy from evalbook.library.environment import with_environment
lazy from evalbook.library.model_connections import provide_model
lazy from evalbook.library.own_calls import OwnCalls, waiting_cases
lazy from evalbook.library.own_targets import OwnBinding, OwnTarget


class Paused(KeyboardInterrupt):
    """The run was interrupted, and what it has paid for is stored. It can be resumed."""


class Run:
    """Making one stores the suite and starts the evaluations. Then `finish` it and read its `outcomes`.

    `admission` holds the `mode`, `subject` and `label`. A run that is not `resumable` is cancelled by an interrupt.
    """

    def __init__(
        self, place: Place, plan: Plan, admission: JsonObject, *, resume: bool = False, resumable: bool = True
    ) -> None:
        self._resumable = resumable
        self._place, self._client, self._plan, self._admission = place, place.client, plan, admission
        self._variants = plan.variants or [Variant(plan.suite_name, outputs=plan.outputs)]
        # An experiment has one execution mode, so beside reported outputs an endpoint's are reported too.
        self._binds = place.calls_targets and not any(one.outputs or one.function for one in self._variants)
        self._own_targets = [self._own_target(variant) for variant in self._variants]
        self._suite, self._notes = pin_suite(place, plan, admission)
        self._checks = [Check(check) for check in self._suite["checks"]]
        self._models = self._models_used()
        self._makes_calls = bool(self._models) or any(one.target or one.function for one in self._variants)
        if plan.budget_usd and self._makes_calls and not self._models:
            raise invalid_field("budget_usd", "This limits calls to models and judges, and the run has neither.")
        self._bookmark_path = bookmark_path(self._asked()) if resumable and (self._makes_calls or resume) else None
        self._bookmark = Bookmark.read(self._bookmark_path) if resume and self._bookmark_path else Bookmark()
        self._start()

    @property
    def evaluation_ids(self) -> list[int]:
        return self._bookmark.evaluation_ids

    def finish(self, show: ShowProgress = lambda _: None) -> None:
        """An interrupt raises Paused if the run makes calls. Otherwise it cancels, which still gives a report.

        If the run is not resumable, the interrupt then goes on to stop the caller.
        """
        try:
            self._work(show)
        except BaseException as error:
            # Trouble with the server may pass, and then the run can be resumed.
            if not self._resumable or (isinstance(error, Refusal) and error.status < 500):
                with suppress(Refusal):
                    self._cancel()
                self._tidy()
                raise
            if not isinstance(error, KeyboardInterrupt):
                raise
            numbers = ", ".join(map(str, self.evaluation_ids))
            if self._makes_calls:
                self._place.pause(self.evaluation_ids)
                raise Paused(f"Left unfinished: evaluation {numbers}.") from None
            warn(f"Cancelling evaluation {numbers}. Interrupt again to leave at once.")
            self._cancel()
        self._tidy()

    def outcomes(self) -> Outcomes:
        client, experiment_id = self._client, self._bookmark.experiment_id
        comparisons = []
        if experiment_id:
            self._place.conclude(experiment_id)
            comparisons = client.wait_for_experiment(experiment_id)["comparisons"]
        each = []
        for variant, evaluation in zip(self._variants, map(client.evaluation, self.evaluation_ids), strict=True):
            notes = list(dict.fromkeys(self._notes + evaluation["notes"]))
            report, link = client.report(evaluation["id"]), self._place.link(evaluation)
            each.append(
                Outcome(client, evaluation, report, notes, link, variant.name if len(self._variants) > 1 else None)
            )
        return Outcomes(each, comparisons)

    def _own_target(self, variant: Variant) -> OwnTarget | None:
        target = variant.target
        if target is None or "url" not in target:
            return variant.function
        # Made even where the data folder will call it, so that a mistake is refused before anything is stored.
        binding = OwnBinding(with_environment(target, variant.field))
        return None if self._binds else binding

    def _models_used(self) -> list[str]:
        judges = [check.definition["config"]["model"] for check in self._checks if check.runs_in == "model"]
        prompted = [one.target["model"] for one in self._variants if one.target and "model" in one.target]
        return list(dict.fromkeys(prompted + judges))

    def _asked(self) -> JsonObject:
        """All that must be the same for a run to be resumed. A secret may have been replaced."""
        plan, suite = self._plan, self._suite
        return {
            "suite": [self._client.url, suite["id"], suite["version"], suite["digest"]],
            "options": [self._admission, str(plan.baseline), plan.repeats, plan.budget_usd],
            "variants": [variant.identity() for variant in self._variants],
            "models": plan.models,
        }

    def _start(self) -> None:
        bookmark, plan = self._bookmark, self._plan
        if resumed := list(bookmark.evaluation_ids):
            self._notes.append("This run was resumed after an interruption.")
        baseline = None if resumed else self._baseline()
        try:
            with self._place.saving_targets(needed=bool(self._models or (self._binds and self._makes_calls))):
                self._provide_models()
                sources = [self._source(number) for number in range(len(self._variants))]
                if not resumed:
                    more = {"baseline": baseline, "repeats": plan.repeats, "budget_usd": plan.budget_usd}
                    self._admit(sources, self._admission | more)
        except Refusal:
            self._place.forget_targets()
            raise
        if self._bookmark_path:
            bookmark.write(self._bookmark_path)
        for evaluation_id in resumed:
            self._place.revive(evaluation_id)

    def _baseline(self) -> int | str | None:
        baseline = self._plan.baseline
        return (
            self._client.upload_baseline(Upload.of(baseline))["reference"] if isinstance(baseline, Path) else baseline
        )

    def _provide_models(self) -> None:
        for name in self._models:
            if name in self._plan.models:
                self._notes += filter(None, [provide_model(self._place, name, self._plan.models[name])])

    def _source(self, number: int) -> JsonObject:
        """How the API is told where a variant's outputs come from."""
        variant, client = self._variants[number], self._client
        if variant.target is None or self._own_targets[number]:
            return {"execution_mode": "existing_outputs", "more": True}
        if "model" in variant.target:
            return {"execution_mode": "managed_prompt"} | variant.target
        name = f"{variant.name[:60]} ({self._bookmark.token[:6]}-{number + 1})"
        settings, saved = with_environment(variant.target, variant.field) | {"name": name}, client.find_binding(name)
        binding = client.update_binding(saved["id"], settings) if saved else client.create_binding(settings)
        return {"execution_mode": "http_target", "binding_id": binding["id"]}

    def _admit(self, sources: list[JsonObject], options: JsonObject) -> None:
        client, bookmark, first = self._client, self._bookmark, self._variants[0]
        if len(sources) > 1 or "model" in sources[0]:
            modes = {source.pop("execution_mode") for source in sources}
            if len(modes) > 1:
                raise invalid_field("variants", "Either every variant prompts a model, or none does.")
            subject, label = options.pop("subject", {}), options.pop("label", None)
            # Of several, none is the one that `label:NAME` should find.
            shared = {"subject": subject, "label": label if len(sources) == 1 else None}
            variants = [
                {"name": one.name} | shared | source for one, source in zip(self._variants, sources, strict=True)
            ]
            experiment = client.start_experiment(
                label or self._plan.suite_name, self._suite, variants, execution_mode=modes.pop(), **options
            )
            bookmark.experiment_id = experiment["id"]
            bookmark.evaluation_ids = [variant["evaluation_id"] for variant in experiment["variants"]]
            return
        file = first.outputs.uploads()["file"] if first.outputs else None
        options |= first.outputs.options() if first.outputs else sources[0] if first.target or first.function else {}
        bookmark.evaluation_ids = [client.start_evaluation(self._suite, file, **options)["id"]]

    def _work(self, show: ShowProgress) -> None:
        # Files first, so that one that is refused has cost as little as it can.
        for variant, evaluation_id in zip(self._variants, self.evaluation_ids, strict=True):
            if variant.outputs and self._bookmark.experiment_id:
                self._client.submit_outputs(
                    evaluation_id, variant.outputs.uploads()["file"], **variant.outputs.options()
                )
        for variant, target, evaluation_id in zip(self._variants, self._own_targets, self.evaluation_ids, strict=True):
            with self._place.executing_commands(evaluation_id):
                if target and (evaluation := self._client.evaluation(evaluation_id))["accepts_outputs"]:
                    self._call(variant, target, evaluation, show)
                wait_for(self._place, evaluation_id, show)

    def _call(self, variant: Variant, target: OwnTarget, evaluation: Evaluation, show: ShowProgress) -> None:
        cases = waiting_cases(self._client, evaluation, self._checks, variant.examples)
        try:
            OwnCalls(self._client, evaluation["id"], target, cases, UUID(self._bookmark.token)).run(show)
        except Refusal as refusal:
            # Someone cancelled it, or its deadline passed. The report says so.
            if refusal.code != "OUTPUTS_CLOSED":
                raise

    def _cancel(self) -> None:
        for evaluation_id in self.evaluation_ids:
            self._client.cancel(evaluation_id)
        for evaluation_id in self.evaluation_ids:
            wait_for(self._place, evaluation_id, lambda _: None)

    def _tidy(self) -> None:
        self._place.forget_targets()
        if self._bookmark_path:
            self._bookmark.remove(self._bookmark_path)
