"""Sorted nuclei in `run`: telling them from bulk tissue, and checking the sort."""

import re

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import pp
from pybrainmix._core import obs, provenance
from pybrainmix._core.messages import Message, listing, log, option, warn
from pybrainmix._stats.preprocess.components import MIN_SAMPLES
from pybrainmix.tl._deconvolve import CETYGO_LIMIT
from pybrainmix.workflow.analysis import SORTING
from pybrainmix.workflow.preprocessing import has_had, only

_MARKER = r"(neun|sox10|sox6|olig2|irf8|satb2|pu\.?1|lhx2)"
_SIGN = r"[\s_.-]*(\+(ve)?|[-−](ve)?|pos(itive)?|neg(ative)?)"
_FRACTION = re.compile(
    rf"(?i)([\w ]+: *)?(sorted[\s_]*)?(({_MARKER}{_SIGN}[\s_/,]*)+|(non[\s_-]?)?neuron(s|al)?|"
    r"glial?|microglia|(oligodendro|astro)cytes?|double[\s_-]?neg(ative)?)"
    r"([\s_]*(nuclei|cells|fraction))?"
)
# Shares of neurons. Bulk cortex holds 0.15 to 0.6, and cerebellum some 0.8.
_NEARLY_NONE, _MOSTLY, _NEARLY_ALL = 0.15, 0.7, 0.9


def refuse_by_labels(samples: pd.DataFrame) -> None:
    """Stop if a column names sorted fractions, as NeuN+ or "glia" do and no brain region does."""
    for name, values in samples.items():
        if pd.api.types.is_numeric_dtype(values) or str(name).startswith("qc_"):
            continue
        labels = values.dropna().astype(str).str.strip()
        # A column named NeuN holds the sign alone.
        prefix = "NeuN" * (obs.plain_name(name) == "neun")
        named = [label for label in labels.unique() if _FRACTION.fullmatch(prefix + label)]
        if 2 * labels.isin(named).sum() >= len(samples):
            raise _looks_sorted(f"column {name!r} holds {listing(named, 4)}", str(name))


def refuse_by_purity(adata: AnnData) -> None:
    """Stop if the proportions are those of pure neurons, or fall apart into neurons and none.

    Cerebellum is rich in neurons and white matter has none, so neither alone is a sign.
    """
    share = _neuronal_share(adata)
    high, low = int((share > _MOSTLY).sum()), int((share < _NEARLY_NONE).sum())
    has_poles = min(high, low) >= max(2, adata.n_obs / 8) and high + low > 2 / 3 * len(share)
    if has_poles or (share > _NEARLY_ALL).sum() > adata.n_obs / 2:
        cause = f"{high} of {adata.n_obs} samples are over {_MOSTLY:.0%} neurons"
        raise _looks_sorted(cause + f", and {low} under {_NEARLY_NONE:.0%}" * bool(low))


def _neuronal_share(adata: AnnData) -> pd.Series:
    """Return it for the samples that the panel fits, if it is known which types are neurons."""
    if "proportions" not in adata.obsm:
        return pd.Series(dtype=float)
    shares = pd.DataFrame(adata.obsm["proportions"], adata.obs_names).rename(columns=str)
    is_neuron = shares.columns.str.match(r"(?i)neuron|neun.?(pos|\+)")
    if (described := provenance.info(adata).get("cell_types")) is not None:
        is_neuron |= shares.columns.isin(described.index[described["class"] == "neuron"])
    if "cetygo" in adata.obs:
        shares = shares[adata.obs["cetygo"] <= CETYGO_LIMIT]
    return shares.loc[:, is_neuron].sum(axis=1) / shares.sum(axis=1)


def _looks_sorted(cause: str, column: str | None = None) -> ValueError:
    flag = option("sorted", column) if column else Message("sorted='COLUMN'", "--sorted COLUMN")
    return ValueError(
        f"These look like sorted nuclei, not bulk tissue: {cause}. Pass "
        + (flag + ", which names each sample's cell type, to normalise and test within each ")
        + ("type. If they are bulk tissue, pass " + option("skip_checks", [SORTING]) + ".")
    )


def well_sorted(adata: AnnData, column: str, donor: str | None, screened: AnnData) -> AnnData:
    """Return the samples that pass the check of sorting. `screened` gains its measures."""
    if not (has_had(adata, "check_sorting") and "qc_sorting_pass" in adata.obs):
        if (np.bincount(obs.groups(adata, column).codes) >= MIN_SAMPLES).sum() < 2:
            warn(f"The sort is not checked: that takes two types with {MIN_SAMPLES} samples each.")
            return adata
        pp.check_sorting(adata, column, donor=donor)
    screened.obs = screened.obs.assign(**adata.obs.filter(regex="^qc_sorting_"))
    for name, why in failures(adata.obs).items():
        log.info("Removed %s: %s.", name, why)
    return only(adata, adata.obs["qc_sorting_pass"].to_numpy(bool))


def failures(samples: pd.DataFrame) -> dict[str, str]:
    """Say why each sample that failed the check of sorting did."""
    if "qc_sorting_pass" not in samples:
        return {}
    return {
        str(name): f"a failed sort or a wrong label (maxSD {row['qc_sorting_max_sd']:.1f}; "
        f"nearest to {row['qc_sorting_nearest']})"
        if row.get("qc_sorting_donor_pass", True)
        else "its donor's sort failed"
        for name, row in samples[samples["qc_sorting_pass"].isin([False])].iterrows()
    }
