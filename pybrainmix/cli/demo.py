"""`pybrainmix demo`: the main job on a simulated cohort."""

import logging
from typing import Annotated

import typer

from pybrainmix.cli import options


def demo(
    out: options.OutFolder,
    samples: Annotated[int, typer.Option(min=16, help="Half are cases.")] = 48,
    probes: Annotated[int, typer.Option(min=4000, help="EPIC has 865,000.")] = 20_000,
    engine: options.Engine = "native",
    seed: options.Seed = 0,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Simulate a cohort, run the pipeline on its IDAT files, and compare with the truth.

    Needs no network. Beside the results of `run`, it leaves its input in simulated/.

    \b
    Example:
      pybrainmix demo --out demo/
    """
    from pybrainmix.workflow.demo import demo

    comparison = demo(out, samples, probes, engine=engine, seed=seed, force=force)
    if logging.getLogger("pybrainmix").isEnabledFor(logging.INFO):
        typer.echo(comparison)
