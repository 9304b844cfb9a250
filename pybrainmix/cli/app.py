"""The commands, and what they all do about messages and errors."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated

import typer

from pybrainmix import __version__
from pybrainmix._core.messages import for_command_line, message_of
from pybrainmix.cli.options import Quiet

COMMANDS = "run", "qc", "deconvolve", "convert", "demo", "doctor"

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


@contextmanager
def _messages() -> Iterator[None]:
    """Print the log and the warnings as plain lines, each once."""
    log, handler, said = logging.getLogger("pybrainmix"), logging.StreamHandler(), set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        record.msg = for_command_line(record.msg)
        return new

    handler.addFilter(is_new)
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: log.warning(
                "Warning: " + message_of(message)
            )
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def main(arguments: list[str] | None = None) -> int:
    """Run a command, and return the exit status. An error is one line on standard error."""
    try:
        with _messages():
            return app(arguments, prog_name="pybrainmix", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        return _fail("Interrupted.", 130)
    except typer.TyperException as error:
        return _fail(error.format_message(), 2)
    except (ValueError, OSError, ImportError, RuntimeError, MemoryError) as error:
        return _fail(for_command_line(error) or type(error).__name__, 1)


def _fail(message: str, status: int) -> int:
    print("Error:", *message.split(), file=sys.stderr)
    return status
