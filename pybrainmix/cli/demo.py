"""`pybrainmix demo`: the main job on a simulated cohort."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pybrainmix.cli import options

if TYPE_CHECKING:
    import pandas as pd

    from pybrainmix.datasets import Simulation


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
    from pybrainmix import datasets
    from pybrainmix._core.messages import log
    from pybrainmix.workflow.inputs import Source
    from pybrainmix.workflow.jobs import RESULTS, execute
    from pybrainmix.workflow.outputs import require_free, result_folder
    from pybrainmix.workflow.pipeline import Analysis

    folder = Path(out, "simulated")
    require_free([folder, *(out / name for name in RESULTS)], force)
    log.info("Simulating %d cortices at %d probes. Cases have lost neurons.", samples, probes)
    study = datasets.simulate(samples, probes, neurons=(0.5, 0.35), seed=seed)
    with result_folder(out, [folder.name]) as draft:
        study.write_idat(draft / folder.name)
        study.panel.write(draft / folder.name / "panel.json")

    source = Source(folder, str(folder / "manifest.csv"), engine=engine)
    analysis = Analysis("diagnosis", ["age", "sex"], panel=study.panel, seed=seed)
    results = execute(source, out, analysis, force=force)
    if log.isEnabledFor(logging.INFO) and results.regions is not None:
        typer.echo(_comparison(study, results.adata.obsm["proportions"], results.regions))


def _comparison(study: "Simulation", proportions: "pd.DataFrame", regions: "pd.DataFrame") -> str:
    import pandas as pd

    true = study.proportions.loc[proportions.index]
    errors = {"true mean": true.mean(), "estimated": proportions.mean()}
    errors["RMSE"] = ((proportions - true) ** 2).mean() ** 0.5
    matched, n_false = study.recovery(regions)
    found = matched["fwer"].notna()
    return "\n".join(
        [
            "\nProportions",
            pd.DataFrame(errors).round(3).to_string(),
            "\nPlanted regions, with what was found in the same cell type at FWER 0.05",
            matched.round(3).to_string(index=False, na_rep="missed"),
            f"\nFound {found.sum()} of {len(found)} planted regions, and {n_false} elsewhere.",
        ]
    )
