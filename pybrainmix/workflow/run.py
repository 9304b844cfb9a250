"""`pybrainmix.run`: the main job."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from anndata import AnnData

from pybrainmix._core.container import Scale
from pybrainmix._core.engines import Engine
from pybrainmix._core.files import PathLike
from pybrainmix._core.manifest import ManifestLike
from pybrainmix.panels import Panel
from pybrainmix.tl._model.betas import Scale as TestScale
from pybrainmix.tl._model.composition import CellTypes
from pybrainmix.tl._model.design import Model
from pybrainmix.tl._model.samples import Missing
from pybrainmix.tl._model.terms import Names, as_list
from pybrainmix.workflow.analysis import Analysis, Checks, normalisation
from pybrainmix.workflow.command_scope import running
from pybrainmix.workflow.inputs import Source
from pybrainmix.workflow.pipeline import execute
from pybrainmix.workflow.results import Results


def run(
    input: PathLike | AnnData,
    variable: str,
    *,
    out: PathLike,
    covariates: Names = (),
    technical: Names = (),
    block: str | None = None,
    independent_samples: bool = False,
    reference: object = None,
    contrasts: Names = (),
    by: str | None = None,
    missing: Missing = "error",
    model: Model | None = None,
    test_scale: TestScale = "beta",
    cell_types: CellTypes = None,
    panel: Panel | PathLike | None = None,
    sorted: str | None = None,
    normalize: str | None = None,
    keep_masked_probes: bool = False,
    manifest: ManifestLike | Sequence[ManifestLike] | None = None,
    sample_sheet: PathLike | None = None,
    name: str | None = None,
    scale: Scale | None = None,
    encoding: str = "utf-8",
    engine: Engine = "native",
    resamples: int = 1000,
    seed: int = 0,
    sex: str | None = None,
    sex_codes: Mapping[Any, str] | None = None,
    donor: str | None = None,
    age: str | None = None,
    skip_checks: Names = (),
    out_of_core: bool | None = None,
    scheduler: str | None = None,
    force: bool = False,
    quiet: bool = False,
) -> Results:
    """Go from raw data to cell-type-specific sites and regions, as `pybrainmix run` does.

    It runs quality control, pfilter, dasen, deconvolution, site models and regions, and skips the
    steps that the input has behind it. Each option is the command's flag of the same name.

    Parameters
    ----------
    input
        An IDAT folder, a table, an R file, an h5ad file, a zarr store, or an AnnData, which is
        not changed. IDAT files of several arrays are preprocessed apart and merged, with the array
        as a technical term; `manifest` may then be a list.
    variable, covariates, technical, reference, contrasts, by, missing, cell_types
        As in `tl.fit`. Covariates such as "best_estimates" and "cetygo" are computed if need be.
    out
        The folder for the report, the tables and the preprocessed data.
    block
        A column whose samples are not independent. By default the tests block on the donor, where
        a column such as Individual_ID repeats or the SNP probes show it.
    independent_samples
        Do not look for repeated donors.
    model
        "M2", the default, tests each cell type; "M3" the bulk, adjusted for composition; "M1" the
        bulk, unadjusted. M2 and M3 leave out the samples whose CETYGO is above 0.1.
    test_scale
        "m" tests M-values, under M1 or M3. It is the `scale` of `tl.fit`.
    panel
        A Panel, the name of a published one, or a panel file. By default the input's own
        proportions are used, or else "brain-1-anova".
    sorted
        The column that names the cell type of sorted nuclei. The sort is checked, and each type
        is normalised and tested on its own.
    normalize
        "dasen", "adjusted_dasen", "funnorm", "bmiq", "noob" or "none". By default raw intensities
        get dasen: adjusted dasen, unless the samples are all of one sex.
    keep_masked_probes
        Test the cross-hybridising and SNP probes too.
    manifest, sample_sheet, name, scale, encoding
        As in the readers of `io`. `scale` says what the values of a table are.
    engine
        "native" or "r": what reads and preprocesses the data.
    resamples, seed
        For the regions' null.
    sex, sex_codes, donor, age, skip_checks
        As in `pp.qc`. Skipping "sorting" takes data that looks sorted as bulk tissue.
    out_of_core, scheduler
        Whether the matrices stay on disk, as by default those of a zarr store and of an IDAT
        folder too large for memory do; and the address of a Dask scheduler to work on.
    force
        Replace earlier results.
    quiet
        Show neither the log nor the warnings. These still reach the report.

    Returns
    -------
    Results
        With `sites`, `regions`, `adata`, `fit`, `left_out` and `warnings`.
    """
    with running(quiet=quiet):
        source = Source(input, manifest, sample_sheet, engine, name, scale, encoding)
        analysis = Analysis(
            variable,
            covariates=as_list(covariates),
            technical=as_list(technical),
            model=model or ("M1" if sorted else "M2"),
            cell_types=cell_types,
            block=block,
            independent_samples=independent_samples,
            reference=reference,
            contrasts=as_list(contrasts),
            by=by,
            missing=missing,
            test_scale=test_scale,
            sorted=sorted,
            panel=None if panel is None else source.panel(panel),
            normalize=None if normalize is None else normalisation(normalize),
            keep_masked_probes=keep_masked_probes,
            n_resamples=resamples,
            seed=seed,
        )
        return execute(
            source,
            Path(out).expanduser(),
            analysis,
            Checks(sex, sex_codes, donor, age, as_list(skip_checks)),
            force=force,
            out_of_core=out_of_core,
            scheduler=scheduler,
        )
