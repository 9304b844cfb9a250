"""The proportions that `run` uses, and the samples whose proportions it does not trust."""

from anndata import AnnData

from pybrainmix import tl
from pybrainmix._core import container, provenance
from pybrainmix._core.messages import listing, log, message_of, option, warn
from pybrainmix.panels._published import BRAIN_MODELS, resolve
from pybrainmix.tl._deconvolve import ALL_MODELS, CETYGO_LIMIT
from pybrainmix.workflow.analysis import FROM_ALL_MODELS, Analysis

POOR_FIT = f"CETYGO above {CETYGO_LIMIT}"


def estimate(adata: AnnData, analysis: Analysis) -> None:
    """Make the estimates of composition that the analysis needs and the input lacks."""
    if analysis.estimates.intersection(FROM_ALL_MODELS) - {*adata.obsm, *adata.obs}:
        # Apart, since this would also replace the proportions.
        apart = AnnData(container.betas(adata), adata.obs[[]], adata.var)
        tl.deconvolve(apart, ALL_MODELS)
        adata.obsm.update({name: apart.obsm[name] for name in FROM_ALL_MODELS})
        provenance.record(adata, "all_models", {})
    if analysis.sorted and not analysis.estimates:
        return
    if analysis.panel is None and "proportions" in adata.obsm:
        log.info("Using the input's own proportions.")
        return
    try:
        tl.deconvolve(adata, analysis.panel or resolve(BRAIN_MODELS[0]))
    except (ValueError, OSError) as error:
        if analysis.model != "M1" or analysis.estimates or analysis.panel:
            raise
        warn("M1 goes on without proportions. " + message_of(error))


def poorly_fitted(adata: AnnData, analysis: Analysis) -> dict[str, str]:
    """Return the samples that a model of composition must leave out, or stop if most are such."""
    if not analysis.uses_proportions or "cetygo" not in adata.obs:
        return {}
    poor = adata.obs_names[adata.obs["cetygo"] > CETYGO_LIMIT]
    if 2 * len(poor) > adata.n_obs:
        raise ValueError(
            f"The panel does not fit {len(poor):,} of {adata.n_obs:,} samples ({POOR_FIT}: "
            f"{listing(poor, 5)}), so their proportions cannot be used. Test the bulk without "
            + ("them by " + option("model", "M1") + ", or give a " + option("panel"))
            + " for this tissue."
        )
    if len(poor):
        warn(f"Left out of the tests, as the panel does not fit them: {listing(poor, 50)}.")
    return dict.fromkeys(poor, POOR_FIT)
