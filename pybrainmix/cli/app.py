"""The commands, and what they all do about messages and errors."""

import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated

import typer

from pybrainmix import __version__
from pybrainmix.cli.options import Quiet

COMMANDS = "run", "qc", "deconvolve", "convert", "demo", "doctor"

# The library's messages name its arguments, as in scale='m'. Here they are options.
_ARGUMENT = re.compile(
    r"(?<![\w-])(block|cell_types|donor|engine|manifest|model|name|reference|sample_sheet|samples|scale|"
    r"sex|technical)=(?:\[?'(\w+)'\]?|(?=[\s.,;]|$))(?: \(--[\w-]+\))?"
)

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


def _with_options(message: str) -> str:
    def option(match: re.Match[str]) -> str:
        name = "sample-sheet" if match[1] == "samples" else match[1].replace("_", "-")
        return f"--{name} {match[2] or ''}".strip()

    return _ARGUMENT.sub(
        option, message.replace("sex_codes={1: 'M', 2: 'F'}", "--sex-codes 1=M,2=F")
    )


@contextmanager
def _messages() -> Iterator[None]:
    """Print the log and the warnings as plain lines, each once."""
    log, handler, said = logging.getLogger("pybrainmix"), logging.StreamHandler(), set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        record.msg, record.args = _with_options(record.getMessage()), ()
        return new

    handler.addFilter(is_new)
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: log.warning("Warning: %s", message)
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
        return _fail(str(error) or type(error).__name__, 1)


def _fail(message: str, status: int) -> int:
    print("Error:", *_with_options(message).split(), file=sys.stderr)
    return status
