"""The command line. Each command is the `command` of the module with its name, imported when it is used."""

import gc
from importlib import import_module
from pkgutil import iter_modules
from typing import Any
lazy import traceback

import click

from evalbook import __version__
from evalbook.library.collector import RARELY
from evalbook.library.text import one_line
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import visible


class BadInput(click.ClickException):
    exit_code = 2


class Trouble(click.ClickException):
    exit_code = 3


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in iter_modules(import_module(f"{__name__}.commands").__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{__name__}.commands.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            raise (Trouble if refusal.status >= 500 else BadInput)(one_line(refusal.message, 2_000)) from None
        except click.ClickException, click.exceptions.Exit:
            raise
        # Left to click or Python, each of these would exit 1, which CI reads as "the checks failed".
        except KeyboardInterrupt, click.Abort:
            raise Trouble("Interrupted.") from None
        except OSError as error:
            raise Trouble(one_line(str(error), 2_000)) from None
        except Exception:
            click.echo(visible(traceback.format_exc()), err=True)
            raise Trouble("EvalBook hit a fault of its own, shown above.") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Evaluate AI outputs and code changes, and gate releases on the result."""
    gc.set_threshold(*RARELY)
