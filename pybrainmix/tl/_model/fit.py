"""Fitting a model: the options of a design, and what is done with them."""

from typing import get_args

import numpy as np
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.compute import threads
from pybrainmix._core.messages import option, require_choice
from pybrainmix._stats.model.factors import MAX_FACTORS
from pybrainmix.tl._model.analysis import analyse
from pybrainmix.tl._model.betas import Betas, Scale, order_of_names
from pybrainmix.tl._model.composition import CellTypes, known_composition
from pybrainmix.tl._model.design import Method, Model, Options
from pybrainmix.tl._model.fitted_model import Fit
from pybrainmix.tl._model.samples import Missing, naming_stratum, studies
from pybrainmix.tl._model.terms import Names


@threads.one_blas_thread()
def fit(
    adata: AnnData,
    variable: str,
    *,
    covariates: Names = (),
    technical: Names = (),
    model: Model = "M2",
    method: Method = "calibrated",
    cell_types: CellTypes = None,
    block: str | None = None,
    reference: object = None,
    contrasts: Names = (),
    scale: Scale = "beta",
    by: str | None = None,
    missing: Missing = "error",
    max_factors: int | None = None,
) -> Fit:
    """Check a design and learn what it needs from the data, once, for sites and regions alike.

    With proportions w, variable x and covariates z, a probe's beta is modelled as::

        M1:  a + b·x + c·z
        M3:  Σ aₖwₖ + b·x + c·z
        M2:  Σ (aₖ + bₖ·x)wₖ + c·z

    A term is a column of `obs` or a table of `obsm`, whatever characters its name has. Otherwise
    "dx:sex" is an interaction, whose main effects are fitted with it, and "age^2" is a square
    about the mean.

    Parameters
    ----------
    adata
        Betas, in memory or on disk, and for M2 and M3 `obsm["proportions"]`. It is not changed.
    variable
        The term to test: two groups, more, a number or an interaction.
    covariates
        Terms to adjust for. Under "calibrated" they may act differently in each cell type.
    technical
        Terms that act on the bulk alone, such as slide or plate. Whole numbers that repeat, as
        identifiers do, are groups.
    model
        "M2" tests each cell type. "M3" tests the bulk, adjusted for composition; "M1" does not
        adjust.
    method
        "calibrated" takes the error out of the proportions, adjusts for hidden factors and
        moderates the variances. "ols" is plain least squares, as R's `lm`.
    cell_types
        By default neurons and glia where the panel classes its types, else each column.
        "all" tests each column, and a mapping such as `{"glia": ["Astro", "Oligo"], ...}` merges.
    block
        A column, such as the donor, whose samples are not independent.
    reference
        The level that the others are compared with, or a mapping from columns to such levels. By
        default it is the first of a categorical that you have put in order, else a word such as
        "control", else the first in sorted order.
    contrasts
        Comparisons to report instead, such as "AD - MCI" or "(AD + MCI)/2 - control".
    scale
        "m" tests M-values, log2(β / (1 − β)). It is for M1 and M3, since cell types mix as betas.
    by
        A column, such as the brain region, whose levels are analysed apart. Tables gain `stratum`.
    missing
        "drop" leaves out the samples that lack a value which the design needs, and names them.
    max_factors
        The most hidden factors that "calibrated" adjusts for: by default 10, and none under M1.

    Examples
    --------
    >>> import pybrainmix as pbm
    >>> adata = pbm.datasets.simulate(24, 4000).betas()
    >>> pbm.tl.fit(adata, "diagnosis", covariates="age", model="M1").design.columns.tolist()
    ['the intercept', 'age', 'diagnosis [case vs control]']
    """
    options = Options(
        variable, covariates, technical, model, method, cell_types, block, reference, contrasts
    )
    require_choice("scale", scale, get_args(Scale))
    if scale == "m" and model == "M2":
        raise ValueError(
            "Cell types mix on the scale of betas, so M2 cannot test M-values. Use "
            + option("model", "M3")
            + " or "
            + option("model", "M1")
            + "."
        )
    if max_factors is None:
        # Under M1 the strongest factor would be composition, which that model is to ignore.
        max_factors = 0 if model == "M1" else MAX_FACTORS
    if max_factors < 0:
        raise ValueError(f"max_factors must not be negative, but is {max_factors}.")
    matrix, analyses, used = container.betas(adata), {}, np.zeros(adata.n_obs, bool)
    by_name = order_of_names(adata.var_names)
    for level, (rows, planned) in studies(adata, options, by, missing).items():
        used[rows] = True
        with naming_stratum(by, level):
            known = known_composition(adata, rows, cell_types) if model == "M1" else None
            betas = Betas(matrix, rows, scale, planned.samples, adata.var_names, by_name)
            analyses[level] = analyse(planned, betas, method == "calibrated", max_factors, known)
    record = provenance.info(adata)
    about = {
        "variable": variable,
        "model": model,
        "method": method,
        "scale": scale,
        "block": block,
        "by": by,
        "dropped": tuple(adata.obs_names[~used]),
        "array": record["array"],
        "genome_build": record["genome_build"],
    }
    return Fit(analyses, adata.var.filter(["chrom", "pos", "gene", "older_name"]).copy(), about)
