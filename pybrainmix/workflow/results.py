"""What a command has found."""

from dataclasses import dataclass

import pandas as pd
from anndata import AnnData

from pybrainmix import pp, tl
from pybrainmix.workflow import sorted_nuclei
from pybrainmix.workflow.analysis import Analysis
from pybrainmix.workflow.effects import Tested


@dataclass(frozen=True, repr=False)
class Results:
    """The results of `run`.

    Attributes
    ----------
    adata
        The preprocessed data, as saved, with every step on record. `var["qc_masked"]` and
        `obs["qc_left_out"]` tell what was not tested. Out of core, its matrices are Dask arrays.
    screened
        All samples as they came in, with their quality checks, and `X` at a few thousand probes.
    warnings
        Those that the report lists.
    source
        The input's name.
    """

    adata: AnnData
    screened: AnnData
    warnings: list[str]
    source: str
    tested: Tested | None = None

    @property
    def analysis(self) -> Analysis | None:
        """The options as they were applied; None after quality control alone."""
        return self.tested.analysis if self.tested else None

    @property
    def fit(self) -> tl.Fit | None:
        """The fitted model, of which more can be asked, such as `calibrate()`."""
        return self.tested.fit if self.tested else None

    @property
    def sites(self) -> pd.DataFrame | None:
        """The table of sites."""
        return self.tested.sites if self.tested else None

    @property
    def regions(self) -> pd.DataFrame | None:
        """The table of regions; None if the probes have no positions."""
        return self.tested.regions if self.tested else None

    @property
    def pathways(self) -> pd.DataFrame | None:
        """GO's sets among the significant sites, as from `tl.enrich`; None without genes."""
        return self.tested.biology.pathways if self.tested else None

    @property
    def failed(self) -> dict[str, str]:
        """For each sample that failed quality control, why."""
        samples, reasons = self.screened.obs, pp.qc_summary(self.screened).failed
        names = samples.index[~samples["qc_pass"].astype(bool)]
        failed = {name: "; ".join(reasons.get(name, ["qc_pass is false"])) for name in names}
        causes = sorted_nuclei.failures(samples)
        if "qc_not_normalised" in samples:
            unfitted = samples.index[samples["qc_not_normalised"].isin([True])]
            causes |= dict.fromkeys(unfitted, "the normalisation could not be fitted")
        for name in samples.index.difference(self.adata.obs_names, sort=False):
            failed.setdefault(name, causes.get(name, "too many undetected probes for pfilter"))
        return failed

    @property
    def left_out(self) -> dict[str, str]:
        """For each sample of the input that was not tested, why."""
        return self.failed | self.tested.left_out if self.tested else {}

    def __repr__(self) -> str:
        lines = ["Results of {}: {:,} samples × {:,} probes".format(self.source, *self.adata.shape)]
        if self.sites is not None:
            called = (self.sites.filter(["fdr", "fdr_site"]) < 0.05).any(axis=1)
            lines.append(f"  sites: {self.sites['probe'][called].nunique():,} at FDR < 0.05")
        if self.regions is not None:
            lines.append(f"  regions: {(self.regions['fwer'] <= 0.05).sum():,} at FWER ≤ 0.05")
        return "\n".join([*lines, f"  warnings: {len(self.warnings)}"])
