"""A method for each route that a run needs."""

import time
from collections.abc import Iterator, Mapping
from typing import cast

from requests.adapters import BaseAdapter

from evalbook.client.multipart import Multipart, Upload
from evalbook.client.shapes import Case, Dataset, Evaluation, Report, Suite, SuiteName
from evalbook.client.transport import Transport
from evalbook.rules.values import Json, JsonObject

_SHORTEST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.025, 1.0


class Client:
    """Every failure is a Refusal: the server's own, or one with a 5xx status if it did not answer as EvalBook.

    `adapter` replaces the network, as InProcessAdapter does.
    """

    def __init__(self, url: str, key: str | None = None, *, adapter: BaseAdapter | None = None) -> None:
        self._transport = Transport(url, key, adapter)
        self._call = self._transport.json
        self.url = self._transport.url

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

    def start_evaluation(self, suite: SuiteName, file: Upload | None = None, **options: Json) -> Evaluation:
        """`file` holds the outputs. The options are those of POST evaluations."""
        body = {"suite": {"id": suite["id"], "version": suite["version"]}}
        body |= {name: value for name, value in options.items() if value is not None}
        return cast(Evaluation, self._call("POST", "evaluations", Multipart(body, {"file": file}) if file else body))

    def evaluation(self, evaluation_id: int) -> Evaluation:
        return cast(Evaluation, self._call("GET", f"evaluations/{evaluation_id}"))

    def watch(self, evaluation_id: int) -> Iterator[Evaluation]:
        """The evaluation again and again, less often the longer it takes. The last one has its verdict."""
        started = time.monotonic()
        while (evaluation := self.evaluation(evaluation_id))["verdict"] is None:
            yield evaluation
            time.sleep(min(_LONGEST_POLL_SECONDS, max(_SHORTEST_POLL_SECONDS, (time.monotonic() - started) / 20)))
        yield evaluation

    def cancel(self, evaluation_id: int) -> Evaluation:
        return cast(Evaluation, self._call("POST", f"evaluations/{evaluation_id}/cancel"))

    def cases(self, evaluation_id: int, *, page_size: int = 100, **filters: str) -> Iterator[Case]:
        """Filters are `state`, `check` and `status`. Fetches a page only when its first case is asked for."""
        after = None
        while True:
            page = self._call("GET", f"evaluations/{evaluation_id}/cases", limit=page_size, after=after, **filters)
            yield from page["items"]
            if (after := page["next"]) is None:
                return

    def report(self, evaluation_id: int) -> Report:
        return cast(Report, self._call("GET", f"evaluations/{evaluation_id}/report"))

    def bundle(self, evaluation_id: int) -> Iterator[bytes]:
        return self._transport.download(f"evaluations/{evaluation_id}/bundle", "application/zip")

    def public_key(self) -> bytes:
        return b"".join(self._transport.download("signing-key", "application/x-pem-file"))
