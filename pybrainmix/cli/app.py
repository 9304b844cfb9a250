"""The commands, and what they all do about messages and errors."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from pybrainmix import __version__
from pybrainmix._core.messages import for_command_line
from pybrainmix.cli.options import Quiet
from pybrainmix.workflow.command_scope import Terminated, running

COMMANDS = "run", "meta", "enrich", "qc", "deconvolve", "convert", "demo", "doctor"

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name in COMMANDS:
    app.command()(getattr(import_module(f"pybrainmix.cli.{_name}"), _name))


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"pybrainmix {__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _options(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
    quiet: Quiet = False,
) -> None:
    """DNA methylation in brain tissue: from IDAT files to cell-type-specific regions.

    \b
    Examples:
      pybrainmix demo --out demo/
      pybrainmix run idats/ --variable diagnosis --covariates age,sex --out results/
    """
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main(arguments: list[str] | None = None) -> int:
    """Run a command, and return the exit status. An error is one line on standard error."""
    try:
        with running(command_line=True):
            return app(arguments, prog_name="pybrainmix", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        return _fail("Interrupted.", 130)
    except Terminated:
        return _fail("Terminated.", 143)
    except typer.TyperException as error:
        return _fail(error.format_message(), 2)
    except (ValueError, OSError, ImportError, RuntimeError, MemoryError) as error:
        return _fail(for_command_line(error) or type(error).__name__, 1)


def _fail(message: str, status: int) -> int:
    print("Error:", *message.split(), file=sys.stderr)
    return status
