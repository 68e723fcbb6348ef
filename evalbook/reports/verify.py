"""Checking a bundle with nothing but the public key: no server, database or network."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from math import isclose
from typing import BinaryIO

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from evalbook.rules import bundle
from evalbook.rules.digests import canonical, digest_of, parse_canonical
from evalbook.rules.evidence import CaseEvidence, Result
from evalbook.rules.signatures import is_signed_by, key_id_of
from evalbook.rules.values import Json, JsonObject, decode, excerpt
from evalbook.rules.verdicts import is_evidence_complete, verdict_of
from evalbook.scorers.base import SCORERS, Sample, Score
from evalbook.scorers.checks import Check
from evalbook.scorers.pairing import Baseline, read_baseline_line, with_content
from evalbook.scorers.samples import attach_source, subject_sample, trace_sample
from evalbook.scorers.tally import summarize

_MOST_SMALL_FILE_BYTES = 50_000_000
_MOST_LINE_BYTES = 500_000_000


class NotIntact(Exception):
    """The message says what does not hold."""


@dataclass
class Verified:
    report: JsonObject
    suite_name: str
    checks: list[Check]
    cases: int = 0
    # Their bodies were erased, or a check of theirs cannot be repeated here.
    cases_not_scored_again: int = 0


def verify_bundle(file: BinaryIO, key: Ed25519PublicKey | None) -> Verified:
    """With no key, the bundle is only shown to agree with itself: anyone could have made it."""
    try:
        with zipfile.ZipFile(file) as archive:
            return _Verifier(archive, key).verify()
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise NotIntact(f"This is not a readable zip file: {error}.") from None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise NotIntact(f"The bundle is not in the expected form: {error!r}.") from None


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise NotIntact(problem)


class _Verifier:
    def __init__(self, archive: zipfile.ZipFile, key: Ed25519PublicKey | None) -> None:
        self.archive = archive
        names = sorted(archive.namelist())
        _require(bundle.REPORT in names, f"The bundle has no {bundle.REPORT}.")
        report = parse_canonical(self._read(bundle.REPORT))
        self.body: JsonObject = report["body"]
        signed, signature = canonical(self.body), report["signature"]
        _require(digest_of(signed) == report["digest"], "The report's body does not match its digest.")
        if key is not None:
            _require(
                signature["key_id"] == key_id_of(key),
                f"The report names the signing key {excerpt(signature['key_id'])}, and this key is “{key_id_of(key)}”.",
            )
            _require(is_signed_by(key, signed, signature), "The signature does not match the report's body.")
        _require(self.body["format"] == 1, "This report has a newer format. Upgrade EvalBook to verify it.")
        self.baseline: JsonObject | None = self.body.get("baseline")
        members = (*bundle.MEMBERS, bundle.BASELINE) if self.baseline else bundle.MEMBERS
        _require(names == sorted(members), f"This report's bundle holds exactly {', '.join(members)}.")
        self._check_digests()
        suite = decode(self._read(bundle.SUITE).decode())
        self.checks = [Check(check) for check in suite["checks"]]
        self.changed_scorers = {
            name for name, version in self.body["scorers"].items() if SCORERS[name].version != version
        }
        self.verified = Verified(report, suite["name"], self.checks)

    def verify(self) -> Verified:
        body, baseline = self.body, None
        if self.baseline:
            examples = (read_baseline_line(line.decode()) for line in self._lines(bundle.BASELINE))
            baseline = Baseline(self.baseline["checks"], examples)
        checks = summarize(self.checks, self._cases(), baseline, body["scorers"])
        for recomputed, reported in zip(checks, body["checks"], strict=True):
            # A reason is wording, which a later release may improve.
            for name in reported.keys() - {"reason"}:
                same = _is_close(recomputed[name], reported[name])
                _require(same, f"The results do not give the {name} that is reported for `{reported['id']}`.")
        evidence = body["evidence"]
        _require(evidence["cases"] == self.verified.cases, "The number of cases is not the one reported.")
        _require(
            evidence["complete"] == is_evidence_complete(checks),
            "The evidence is not as complete as reported.",
        )
        _require(body["verdict"] == verdict_of(checks, body["ending"]), "The results give another verdict.")
        return self.verified

    def _read(self, name: str) -> bytes:
        _require(self.archive.getinfo(name).file_size < _MOST_SMALL_FILE_BYTES, f"{name} is too large.")
        return self.archive.read(name)

    def _lines(self, name: str) -> Iterator[bytes]:
        with self.archive.open(name) as member:
            while line := member.readline(_MOST_LINE_BYTES):
                yield line.removesuffix(b"\n")

    def _check_digests(self) -> None:
        body = self.body
        signed_digests = {
            bundle.SUITE: body["suite"]["digest"],
            bundle.DATASET: body["dataset"]["digest"] if body["dataset"] else digest_of(b""),
            bundle.RESULTS: body["evidence"]["digest"],
        }
        if self.baseline:
            signed_digests[bundle.BASELINE] = self.baseline["digest"]
        for name, digest in signed_digests.items():
            with self.archive.open(name) as member:
                actual = f"sha256:{hashlib.file_digest(member, 'sha256').hexdigest()}"  # type: ignore[call-overload]
            _require(actual == digest, f"{name} does not match the digest in the signed report.")
        manifest = parse_canonical(self._read(bundle.MANIFEST))
        _require(manifest == bundle.manifest_of(body), f"{bundle.MANIFEST} disagrees with the signed report.")
        _require(digest_of(canonical(body["subject"])) == body["subject_digest"], "The subject's digest is wrong.")

    def _expected_examples(self) -> Iterator[tuple[JsonObject, int]]:
        if self.body["execution_mode"] != "trace_replay" and any(check.scope == "case" for check in self.checks):
            for line in self._lines(bundle.DATASET):
                example = decode(line.decode())
                for repeat in range(1, self.body["repeats"] + 1):
                    yield example, repeat

    def _cases(self) -> Iterator[CaseEvidence]:
        examples = self._expected_examples()
        datasets = (side["dataset"] for side in (self.body, self.baseline or self.body))
        needs_content = len({dataset and dataset["digest"] for dataset in datasets}) > 1
        for evidence, bodies in zip_longest(self._lines(bundle.RESULTS), self._lines(bundle.OUTPUTS)):
            _require(evidence and bodies, f"{bundle.OUTPUTS} and {bundle.RESULTS} differ in length.")
            case = read_evidence(decode(evidence.decode()))
            sample = self._sample(case, examples)
            self.verified.cases += 1
            if bodies == bundle.ERASED.encode():
                self.verified.cases_not_scored_again += 1
            else:
                intact = digest_of(bodies) == case.bodies_digest
                _require(intact, f"The output or reasons of case {excerpt(case.key)} were changed.")
                _attach_bodies(sample, decode(bodies.decode()))
                self.verified.cases_not_scored_again += not self._score_again(case, sample)
            yield with_content(case, sample) if needs_content else case
        _require(next(examples, None) is None, "An example of the dataset has no case.")

    def _sample(self, case: CaseEvidence, examples: Iterator[tuple[JsonObject, int]]) -> Sample:
        if case.kind == "subject":
            return subject_sample(self.body["subject"], has_dataset=self.body["dataset"] is not None)
        if case.kind == "trace":
            return trace_sample()
        example, repeat = next(examples, ({}, 0))
        _require((example.get("id"), repeat) == (case.key, case.repeat), "The cases do not follow the dataset.")
        return Sample(**{name: example[name] for name in ("input", "expected", "metadata", "checks")})

    def _score_again(self, case: CaseEvidence, sample: Sample) -> bool:
        """Whether every result of the case could be repeated."""
        checks = [check for check in self.checks if check.applies_to(sample)]
        same_checks = {check.id for check in checks} == case.results.keys()
        _require(same_checks, f"Case {excerpt(case.key)} does not have a result for each of its checks.")
        repeated = 0
        for check in checks:
            stored = case.results[check.id]
            never_scored = stored.status == "missing" and self.body["ending"] != "completed"
            changed = self.changed_scorers and self.changed_scorers & {r.scorer.name for r in check.rules_for(sample)}
            if never_scored or changed or check.runs_in != "worker":
                continue
            again = check.apply(sample)
            if again[:3] != stored[:3] and not _is_close(list(again[:3]), list(stored[:3])):
                raise NotIntact(
                    f"Scoring case {excerpt(case.key)} again gives {again.status} ({again.score}) for "
                    f"`{check.id}`, not the recorded {stored.status} ({stored.score})."
                )
            _require(again.facts == stored.facts, f"Case {excerpt(case.key)} has other facts for `{check.id}`.")
            repeated += 1
        return repeated == len(checks)


def read_evidence(line: JsonObject) -> CaseEvidence:
    results = {check_id: Result(**result) for check_id, result in line["results"].items()}
    return CaseEvidence(line["kind"], line["id"], line["repeat"], line["bodies"], results)


def _attach_bodies(sample: Sample, bodies: JsonObject) -> None:
    if sample.kind == "subject":
        return
    for name in ("output", "output_metadata", "latency_ms", "usage", "cost_usd", "assurance"):
        setattr(sample, name, bodies[name])
    sample.problem = Score(bodies["problem"], None, bodies["problem_reason"]) if bodies["problem"] else None
    attach_source(sample, bodies["source"])


def _is_close(left: Json, right: Json) -> bool:
    """Equal, except that another machine's mathematics library may differ in a float's last digits."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_is_close(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_is_close, left, right, strict=True))
    if isinstance(left, float) and isinstance(right, int | float):
        return isclose(left, right, rel_tol=1e-9, abs_tol=1e-12)
    return bool(left == right)
