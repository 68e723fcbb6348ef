"""An evaluation from another machine, read from its bundle, as a baseline."""

import zipfile
from collections.abc import Iterator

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
from evalbook.scorers.checks import fingerprints
from evalbook.scorers.pairing import ExampleEvidence, baseline_line, by_example, content_digest

_checked_kind = Name().deserialize


def import_baseline(actor: Actor, file: Source) -> BundledBaseline:
    """Store a bundle that agrees with itself. Its signer is not known here, and the reports that use it say so."""
    actor.require("member", "add a baseline")
    try:
        verified = verify_bundle(file.stream, None)
        suite_name, body, digest = (
            Name().deserialize(verified.suite_name),
            verified.report["body"],
            verified.report["digest"],
        )
        description = describe_compared(body, digest, fingerprints(verified.checks, body["scorers"]), label=None)
        # Before anything is stored.
        archive = zipfile.ZipFile(file.stream)
        for case in _values(archive, bundle.RESULTS):
            _name(case["kind"], case["id"])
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
        baseline_id = baseline.id
        rows = (
            (baseline_id, place, *_name(example.kind, example.key), baseline_line(example))
            for place, example in enumerate(_examples(archive), 1)
        )
        for chunk in chunks(rows, lambda row: len(row[-1])):
            with transaction():
                insert_rows(BundledExample, ("baseline_id", "position", "kind", "key", "line"), chunk)
        with transaction():
            baseline.is_whole = True
    return baseline


def _name(kind: str, key: str) -> tuple[str, str]:
    return _checked_kind(kind), text_id(key)


def _examples(archive: zipfile.ZipFile) -> Iterator[ExampleEvidence]:
    """Statuses and scores, and no output. Verifying has shown that the cases follow the dataset."""
    dataset = _values(archive, bundle.DATASET)
    for example in by_example(map(read_evidence, _values(archive, bundle.RESULTS))):
        if example.kind == "example":
            stored = next(dataset)
            content = content_digest(*(encode(stored[name]) for name in ("input", "expected", "checks")))
            yield example._replace(content=content)
        else:
            yield example


def _values(archive: zipfile.ZipFile, name: str) -> Iterator[JsonObject]:
    with archive.open(name) as member:
        yield from (decode(line.decode()) for line in member)
