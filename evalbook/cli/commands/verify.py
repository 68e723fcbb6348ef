import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalbook.library.text import one_line

if TYPE_CHECKING:
    from evalbook.reports.verify import Verified

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("verify", short_help="Check a bundle, with no server.")
@click.argument("bundle", metavar="BUNDLE.zip", type=_FILE)
@click.option("--key", required=True, metavar="PUBLIC_KEY.pem", type=_FILE, help="The signer's public key.")
def command(bundle: Path, key: Path) -> None:
    """Check a bundle's signature and digests, score its outputs again and recompute its verdict.

    Exits 0 if it is intact, whatever its verdict, 1 if it is not, and 2 for bad usage.
    """
    from evalbook.reports.verify import NotIntact, verify_bundle
    from evalbook.rules.signatures import read_public_key

    public_key = read_public_key(key.read_bytes())
    try:
        with bundle.open("rb") as file:
            verified = verify_bundle(file, public_key)
    except NotIntact as problem:
        click.echo(f"Not intact: {one_line(str(problem), 1_000)}")
        sys.exit(1)
    for line in _findings(verified):
        click.echo(one_line(line, 1_000))


def _findings(verified: "Verified") -> Iterator[str]:
    from datetime import datetime

    from evalbook.rules.times import now
    from evalbook.rules.values import encode
    from evalbook.rules.verdicts import verdict_sentence

    body, skipped = verified.report["body"], verified.cases_not_scored_again
    count = skipped or verified.cases
    yield f"The bundle is intact; {count:,} case{'s' * (count != 1)} {'not ' * bool(skipped)}scored again."
    yield verdict_sentence(body)
    yield f"Evaluation {body['evaluation_id']} of “{verified.suite_name}”, version {body['suite']['version']}."
    yield f"Mode {body['mode']}, subject {encode(body['subject'])}."
    yield f"Issued {body['issued_at']} and signed with key {verified.report['signature']['key_id']}."
    if expiry := body["expires_at"]:
        yield f"The report {'expired' if datetime.fromisoformat(expiry) <= now() else 'expires'} at {expiry}."
    yield "Whether the report is current or superseded is outside the signature. Only its server can say."
