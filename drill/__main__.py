import shutil
import sys
import tempfile
import time
from pathlib import Path

import click

from drill.installations import INSTALLATIONS
from drill.run import drilled


@click.command()
@click.option("--faults", default=200, show_default=True, type=click.IntRange(1, 2_000), help="For each database.")
@click.option("--seed", default=1, show_default=True, help="Decides the order and spacing of the faults.")
@click.option("--database", default="both", show_default=True, type=click.Choice([*INSTALLATIONS, "both"]))
@click.option("--keep", is_flag=True, help="Keep the logs even if nothing was violated.")
def main(faults: int, seed: int, database: str, keep: bool) -> None:
    """Break a throw-away EvalBook under load, and check that nothing was lost. Exits 1 if anything was."""
    held = [_drill(name, faults, seed, keep) for name in INSTALLATIONS if database in (name, "both")]
    sys.exit(0 if all(held) else 1)


def _drill(database: str, faults: int, seed: int, keep: bool) -> bool:
    folder, started = Path(tempfile.mkdtemp(prefix="evalbook-drill-")), time.monotonic()
    click.echo(f"{database}: {faults} faults with seed {seed}, in {folder}")
    with drilled(database, folder, faults, seed) as aftermath:
        violations = aftermath.violations()
        for name, figure in aftermath.figures().items():
            click.echo(f"  {name}: {figure}")
    for violation in violations:
        click.echo(f"  VIOLATION {violation}")
    click.echo(f"{database}: {len(violations)} violations, in {time.monotonic() - started:.0f} s\n")
    if not (violations or keep):
        shutil.rmtree(folder)
    return not violations


main()
