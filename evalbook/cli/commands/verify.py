import sys
from collections.abc import Iterator
from pathlib import Path
lazy from datetime import datetime

import click

from evalbook.library.text import one_line
lazy from evalbook.reports.verify import NotIntact, Verified, verify_bundle
lazy from evalbook.rules.signatures import read_public_key
lazy from evalbook.rules.times import now
lazy from evalbook.rules.values import encode
lazy from evalbook.rules.verdicts import verdict_sentence

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_WHERE_THE_KEY_IS = "Get it from whoever runs that EvalBook (Settings, Project), not from whoever sent the bundle."
_ASSURANCES = {
    "platform_verified": "a runner that an admin registered checked this very commit in a sandbox.",
    "independently_observed": "EvalBook itself called what it evaluated, and scored the answers.",
    "reported": "EvalBook scored what it was handed. It did not see that being made.",
    "development_unisolated": "a command ran with no sandbox, so the code under test could have changed the result.",
}


@click.command("verify", short_help="Check a bundle, with no server.")
@click.argument("bundle", metavar="BUNDLE.zip", type=_FILE)
@click.option("--key", metavar="PUBLIC_KEY.pem", type=_FILE, help=f"The signer's public key. {_WHERE_THE_KEY_IS}")
def command(bundle: Path, key: Path | None) -> None:
    """Check a bundle's signature and digests, score its outputs again and recompute its verdict.

    Exits 0 if it is intact, whatever its verdict, 1 if it is not, and 2 for bad usage.
    """
    if key is None:
        raise click.UsageError(f"Give the signer's public key with --key. {_WHERE_THE_KEY_IS}")
    public_key = read_public_key(key.read_bytes())
    try:
        with bundle.open("rb") as file:
            verified = verify_bundle(file, public_key)
    except NotIntact as problem:
        click.echo(f"Not intact: {one_line(str(problem), 1_000)}")
        click.echo("Rely on nothing in it. It must be the zip file as it was downloaded, with its own server's key.")
        sys.exit(1)
    parts = (_verdict(verified), _checks(verified), _provenance(verified), _limits(verified))
    click.echo("\n\n".join("\n".join(one_line(line, 1_000) for line in part) for part in parts))


def _verdict(verified: Verified) -> Iterator[str]:
    skipped = verified.cases_not_scored_again
    count = skipped or verified.cases
    yield f"The bundle is intact; {count:,} case{'s' * (count != 1)} {'not ' * bool(skipped)}scored again."
    yield verdict_sentence(verified.report["body"])


def _checks(verified: Verified) -> Iterator[str]:
    for check in verified.report["body"]["checks"]:
        notes = [check["status"], check["assurance"], None if check["required"] else "not required"]
        counts = f"{check['counts']['pass']:,} of {sum(check['counts'].values()):,}"
        yield f"- `{check['id']}` passed {counts} ({', '.join(filter(None, notes))})"


def _provenance(verified: Verified) -> Iterator[str]:
    body = verified.report["body"]
    yield f"Evaluation {body['evaluation_id']} of “{verified.suite_name}”, version {body['suite']['version']}."
    asker = f", asked for by {encode(body['origin'])}" if body["origin"] else ""
    yield f"Project {body['project_id']} of organization {body['organization_id']}{asker}."
    yield f"Mode {body['mode']}, subject {encode(body['subject'])}."
    if baseline := body.get("baseline"):
        yield f"Compared with evaluation {baseline['evaluation_id']}, report {baseline['report_digest']}."
    yield f"Issued {body['issued_at']} and signed with key {verified.report['signature']['key_id']}."
    if expiry := body["expires_at"]:
        yield f"The report {'expired' if datetime.fromisoformat(expiry) <= now() else 'expires'} at {expiry}."


def _limits(verified: Verified) -> Iterator[str]:
    yield "How far this goes:"
    yield "- Anyone can make a key. Ask whoever runs that EvalBook whether Settings, Project shows this key's id."
    assurances = {check["assurance"] for check in verified.report["body"]["checks"]}
    yield from (f"- {name}: {meaning}" for name, meaning in _ASSURANCES.items() if name in assurances)
    if (verified.report["body"].get("baseline") or {}).get("from_bundle"):
        yield "- The baseline came from a bundle, and who signed that was not checked. A weak one is an easy pass."
    if verified.cases_not_scored_again:
        yield (
            "- Results that cannot be repeated here rest on the signature alone: those of commands, judges, "
            "changed scorers, erased outputs and an early ending."
        )
    yield "- Whether the report is current or superseded is outside the signature. Only its server can say."
