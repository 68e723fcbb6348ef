"""An evaluation from another machine, read from its bundle, as a baseline."""

import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from marshmallow import ValidationError

from evalbook.accounts.access import Actor
from evalbook.evaluations.baseline_models import BundledBaseline, BundledExample
from evalbook.files.table import Source
from evalbook.platform.bulk import chunks, insert_if_absent, insert_rows
from evalbook.platform.database import db, transaction
from evalbook.reports.sides import describe_compared
from evalbook.reports.verify import NotIntact, read_evidence, verify_bundle
from evalbook.rules import bundle
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import Name, text_id
from evalbook.rules.values import JsonObject, decode, encode
from evalbook.scorers.checks import Check, fingerprints
from evalbook.scorers.pairing import Baseline, ExampleEvidence, baseline_line, by_example, content_digest


@dataclass(frozen=True)
class BundledEvaluation:
    """Its statuses and scores, and no output."""

    report: JsonObject
    suite_name: str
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
    verified = verify_bundle(file, key)
    report = verified.report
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
    return BundledEvaluation(report, verified.suite_name, fingerprints(checks, report["body"]["scorers"]), examples)


def _values(archive: zipfile.ZipFile, name: str) -> Iterator[JsonObject]:
    with archive.open(name) as member:
        yield from (decode(line.decode()) for line in member)


def import_baseline(actor: Actor, file: Source) -> BundledBaseline:
    """Store a bundle that agrees with itself. Its signer is not known here, and the reports that use it say so."""
    actor.require("member", "add a baseline")
    try:
        bundled = read_bundled_evaluation(file.stream, None)
        suite_name, digest = Name().deserialize(bundled.suite_name), bundled.report["digest"]
        description = describe_compared(bundled.report["body"], digest, bundled.fingerprints, label=None)
        names = [(Name().deserialize(kind), text_id(key)) for kind, key in bundled.examples]
    except (NotIntact, ValidationError, KeyError, ValueError) as problem:
        raise Refusal("BUNDLE_NOT_INTACT", f"{file.name} cannot be a baseline. {problem}") from None
    with transaction():
        insert_if_absent(
            BundledBaseline,
            project_id=actor.project_id,
            report_digest=digest,
            suite_name=suite_name,
            description=description | {"from_bundle": True},
            is_whole=False,
            created_by=actor.name,
        )
    baseline = db.session.scalars(actor.select(BundledBaseline).filter_by(report_digest=digest)).one()
    if not baseline.is_whole:
        baseline_id, lines = baseline.id, map(baseline_line, bundled.examples.values())
        rows = (
            (baseline_id, place, *name, line) for place, (name, line) in enumerate(zip(names, lines, strict=True), 1)
        )
        for chunk in chunks(rows, lambda row: len(row[-1])):
            with transaction():
                insert_rows(BundledExample, ("baseline_id", "position", "kind", "key", "line"), chunk)
        with transaction():
            baseline.is_whole = True
    return baseline
