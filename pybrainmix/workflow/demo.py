"""`pybrainmix demo`: the main job on a simulated cohort."""

from pathlib import Path

import pandas as pd

from pybrainmix import datasets
from pybrainmix._core.engines import Engine
from pybrainmix._core.messages import log
from pybrainmix.workflow.folder import RUN_FILES, require_free, result_folder
from pybrainmix.workflow.run import run


def demo(out: Path, samples: int, probes: int, *, engine: Engine, seed: int, force: bool) -> str:
    """Run the pipeline on simulated IDAT files, and return its comparison with the truth."""
    folder = out / "simulated"
    require_free([folder, *(out / name for name in RUN_FILES)], force)
    with result_folder(out, [folder.name], force) as draft, draft.file(folder.name) as path:
        log.info("Simulating %d cortices at %d probes. Cases have lost neurons.", samples, probes)
        study = datasets.simulate(samples, probes, neurons=(0.5, 0.35), seed=seed)
        study.write_idat(path)
        study.panel.write(path / "panel.json")

    results = run(
        folder,
        "diagnosis",
        out=out,
        covariates=["age", "sex"],
        panel=study.panel,
        manifest=folder / "manifest.csv",
        engine=engine,
        seed=seed,
        force=force,
    )
    return _comparison(study, results.adata.obsm["proportions"], results.regions)


def _comparison(
    study: datasets.Simulation, proportions: pd.DataFrame, regions: pd.DataFrame
) -> str:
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
