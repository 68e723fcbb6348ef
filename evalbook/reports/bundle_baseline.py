"""An evaluation from another machine, read from its bundle, as a baseline."""

import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from evalbook.reports.verify import read_evidence, verify_bundle
from evalbook.rules import bundle
from evalbook.rules.values import JsonObject, decode, encode
from evalbook.scorers.checks import Check, fingerprints
from evalbook.scorers.pairing import Baseline, ExampleEvidence, by_example, content_digest


@dataclass(frozen=True)
class BundledEvaluation:
    """Its statuses and scores, and no output."""

    report: JsonObject
    fingerprints: dict[str, str]
    examples: dict[tuple[str, str], ExampleEvidence]

    def as_baseline(self, order: Iterable[tuple[str, str]], dataset_digest: str | None) -> Baseline:
        """For a run on this dataset, whose examples have these kinds and keys."""
        dataset = self.report["body"]["dataset"]
        examples = self._in_order(order)
        if (dataset and dataset["digest"]) == dataset_digest:
            examples = (example._replace(content="") for example in examples)
        return Baseline(self.fingerprints, examples)

    def _in_order(self, order: Iterable[tuple[str, str]]) -> Iterator[ExampleEvidence]:
        remaining = dict(self.examples)
        yield from (remaining.pop(name) for name in order if name in remaining)
        yield from remaining.values()


def read_bundled_evaluation(file: BinaryIO, key: Ed25519PublicKey | None) -> BundledEvaluation:
    """Raises NotIntact. With no key everything is checked but who signed it."""
    report = verify_bundle(file, key).report
    with zipfile.ZipFile(file) as archive:
        checks = [Check(check) for check in decode(archive.read(bundle.SUITE).decode())["checks"]]
        contents = {
            ("example", example["id"]): content_digest(
                *(encode(example[name]) for name in ("input", "expected", "checks"))
            )
            for example in _values(archive, bundle.DATASET)
        }
        examples = {
            example[:2]: example._replace(content=contents.get(example[:2], ""))
            for example in by_example(map(read_evidence, _values(archive, bundle.RESULTS)))
        }
    return BundledEvaluation(report, fingerprints(checks, report["body"]["scorers"]), examples)


def _values(archive: zipfile.ZipFile, name: str) -> Iterator[JsonObject]:
    with archive.open(name) as member:
        yield from (decode(line.decode()) for line in member)
