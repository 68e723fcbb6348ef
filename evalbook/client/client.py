"""A method for each route that scripts commonly need, and two for all the others."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast
from urllib.parse import quote

from requests.adapters import BaseAdapter

from evalbook.client.multipart import Multipart, Upload
from evalbook.client.shapes import (
    Baseline,
    Case,
    Change,
    Dataset,
    Evaluation,
    Example,
    Experiment,
    Output,
    Report,
    Suite,
    SuiteName,
    Target,
    Trace,
)
from evalbook.client.transport import Transport
from evalbook.rules.values import Json, JsonObject

_SHORTEST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.025, 1.0
_ENDINGS = ("completed", "failed", "cancelled")
Sleep = Callable[[float], None]


class Client:
    """Every failure is a Refusal: the server's own, or one with a 5xx status if it did not answer as EvalBook.

    `adapter` replaces the network, as InProcessAdapter does.
    """

    def __init__(self, url: str, key: str | None = None, *, adapter: BaseAdapter | None = None) -> None:
        self._transport = Transport(url, key, adapter)
        self._call = self._transport.json
        self.url = self._transport.url

    def create_dataset(self, name: str, examples: Sequence[Example]) -> Dataset:
        """Or a new version of the one with this name, unless it holds just these."""
        return cast(Dataset, self._call("POST", "datasets", {"name": name, "examples": list(examples)}))

    def examples(self, dataset: Dataset) -> Iterator[Example]:
        return self.items(f"datasets/{dataset['id']}/examples", page_size=1_000, version=dataset["version"])

    def upload_dataset(self, name: str, files: Mapping[str, Upload], **options: Json) -> Dataset:
        """`files` is `file`, or line-aligned files by field. The options are `fields`, `sheet` and `encoding`."""
        return cast(Dataset, self._call("POST", "datasets", Multipart({"name": name} | options, files)))

    def find_dataset(self, name: str, version: int | None = None) -> Dataset | None:
        """By default, its latest version."""
        found: list[Dataset] = self._call("GET", "datasets", name=name)["items"]
        if found and version:
            return cast(Dataset, self._call("GET", f"datasets/{found[0]['id']}", version=version))
        return found[0] if found else None

    def find_suite(self, name: str) -> Suite | None:
        """Its active version."""
        found: list[Suite] = self._call("GET", "suites", name=name)["items"]
        return found[0] if found else None

    def create_suite(self, definition: JsonObject) -> Suite:
        return cast(Suite, self._call("POST", "suites", definition))

    def add_suite_version(self, suite_id: int, definition: JsonObject, *, activate: bool) -> Suite:
        """Without `activate`, a version just like it is reused."""
        return cast(Suite, self._call("POST", f"suites/{suite_id}/versions", definition | {"activate": activate}))

    def activate(self, suite: SuiteName) -> Suite:
        return cast(Suite, self._call("PUT", f"suites/{suite['id']}/active-version", {"version": suite["version"]}))

    def start_evaluation(
        self, suite: SuiteName, outputs: Upload | Sequence[Output] | None = None, **options: Json
    ) -> Evaluation:
        """The options are those of POST evaluations, such as `label`, `baseline` or `more`."""
        return cast(Evaluation, self._call("POST", "evaluations", _with_outputs(outputs, _pinned(suite, options))))

    def submit_outputs(
        self, evaluation_id: int, outputs: Upload | Sequence[Output], *, more: bool = False, **options: Json
    ) -> Evaluation:
        """Without `more` it is the last batch. A file's options are `fields`, `sheet` and `encoding`."""
        body = _with_outputs(outputs, options | {"more": more})
        return cast(Evaluation, self._call("POST", f"evaluations/{evaluation_id}/outputs", body))

    def upload_baseline(self, bundle: Upload) -> Baseline:
        """Its `reference` can be an evaluation's `baseline`."""
        return cast(Baseline, self._call("POST", "baselines", Multipart({}, {"file": bundle})))

    def evaluations(self, **filters: Json) -> Iterator[Evaluation]:
        """Newest first. Filters are `suite_id` and `label`."""
        return self.items("evaluations", **filters)

    def evaluation(self, evaluation_id: int) -> Evaluation:
        return cast(Evaluation, self._call("GET", f"evaluations/{evaluation_id}"))

    def watch(self, evaluation_id: int, sleep: Sleep = time.sleep) -> Iterator[Evaluation]:
        """The evaluation again and again, less often the longer it takes. The last one has its verdict."""
        return _polled(lambda: self.evaluation(evaluation_id), lambda latest: latest["verdict"] is not None, sleep)

    def wait(self, evaluation_id: int) -> Report:
        """Its report, once there is one."""
        deque(self.watch(evaluation_id), 0)
        return self.report(evaluation_id)

    def cancel(self, evaluation_id: int) -> Evaluation:
        return cast(Evaluation, self._call("POST", f"evaluations/{evaluation_id}/cancel"))

    def cases(self, evaluation_id: int, *, page_size: int = 100, **filters: str) -> Iterator[Case]:
        """Filters are `state`, `check` and `status`."""
        return self.items(f"evaluations/{evaluation_id}/cases", page_size=page_size, **filters)

    def changes(
        self, evaluation_id: int, check: str, change: str = "broken", *, page_size: int = 100
    ) -> Iterator[Change]:
        """The examples that a check broke, fixed and so on since the evaluation's baseline."""
        return self.items(f"evaluations/{evaluation_id}/changes", page_size=page_size, check=check, change=change)

    def run_again(self, evaluation_id: int, **options: Json) -> Evaluation:
        return cast(Evaluation, self._call("POST", f"evaluations/{evaluation_id}/run-again", options))

    def retry(self, evaluation_id: int, **options: Json) -> Evaluation:
        """A new evaluation that calls only for the undecided cases."""
        return cast(Evaluation, self._call("POST", f"evaluations/{evaluation_id}/retry", options))

    def report(self, evaluation_id: int) -> Report:
        return cast(Report, self._call("GET", f"evaluations/{evaluation_id}/report"))

    def bundle(self, evaluation_id: int) -> Iterator[bytes]:
        return self._transport.download(f"evaluations/{evaluation_id}/bundle", "application/zip")

    def public_key(self) -> bytes:
        return b"".join(self._transport.download("signing-key", "application/x-pem-file"))

    def start_experiment(
        self, name: str, suite: SuiteName, variants: Sequence[JsonObject], **options: Json
    ) -> Experiment:
        """The first variant is the baseline. The options are those of POST experiments."""
        body = _pinned(suite, options) | {"name": name, "variants": list(variants)}
        return cast(Experiment, self._call("POST", "experiments", body))

    def experiment(self, experiment_id: int) -> Experiment:
        return cast(Experiment, self._call("GET", f"experiments/{experiment_id}"))

    def wait_for_experiment(self, experiment_id: int) -> Experiment:
        states = _polled(lambda: self.experiment(experiment_id), lambda latest: latest["status"] in _ENDINGS)
        return deque(states, 1)[0]

    def create_binding(self, settings: JsonObject) -> Target:
        return cast(Target, self._call("POST", "bindings", settings))

    def find_binding(self, name: str) -> Target | None:
        return next(self.items("bindings", name=name), None)

    def update_binding(self, binding_id: int, changes: JsonObject) -> Target:
        return cast(Target, self._call("PATCH", f"bindings/{binding_id}", changes))

    def create_model(self, settings: JsonObject) -> Target:
        return cast(Target, self._call("POST", "models", settings))

    def find_model(self, name: str) -> Target | None:
        return next(self.items("models", name=name), None)

    def update_model(self, model_id: int, changes: JsonObject) -> Target:
        return cast(Target, self._call("PATCH", f"models/{model_id}", changes))

    def trace(self, trace_id: str) -> Trace:
        return cast(Trace, self._call("GET", f"traces/{quote(trace_id, safe='')}"))

    def request(self, method: str, path: str, body: JsonObject | None = None, **query: Json) -> Any:
        """Any other route, by its path under /api/v1/."""
        return self._call(method, path, body, **query)

    def items(self, path: str, *, page_size: int = 100, **query: Json) -> Iterator[Any]:
        """Every item of any list. A page is fetched only when its first item is asked for."""
        after = None
        while True:
            page = self._call("GET", path, limit=page_size, after=after, **query)
            yield from page["items"]
            if (after := page["next"]) is None:
                return


def _pinned(suite: SuiteName, options: JsonObject) -> JsonObject:
    given = {name: value for name, value in options.items() if value is not None}
    return {"suite": {"id": suite["id"], "version": suite["version"]}} | given


def _with_outputs(outputs: Upload | Sequence[Output] | None, body: JsonObject) -> JsonObject | Multipart:
    if isinstance(outputs, Upload):
        return Multipart(body, {"file": outputs})
    return body if outputs is None else body | {"outputs": list(outputs)}


def _polled[State](
    fetch: Callable[[], State], has_ended: Callable[[State], bool], sleep: Sleep = time.sleep
) -> Iterator[State]:
    started = time.monotonic()
    while not has_ended(latest := fetch()):
        yield latest
        sleep(min(_LONGEST_POLL_SECONDS, max(_SHORTEST_POLL_SECONDS, (time.monotonic() - started) / 20)))
    yield latest
