"""Small public data sets of real brains, downloaded on first use from their authors' packages."""

from anndata import AnnData

from pybrainmix import io
from pybrainmix._core import obs
from pybrainmix._core.downloads import Download
from pybrainmix._core.manifest import ManifestLike
from pybrainmix.panels._published import _CETYGO

_COMETHDMR = "TransBioInfoLab/coMethDMR/f784d59405af0dc592ee238ef7416733ee14ddf5"
_SORTED = Download(
    "stephaniehicks/quantro/1af71d99e7cb55402efec49c9b83d1eff4421402",
    "data/flowSorted.RData",
    "186fbc3ca345a6db7ad37f571f18644d1e48fe9fedd7746367b0c6c67a906ea8",
)
_CHR22 = Download(
    _COMETHDMR,
    "data/betasChr22_df.rda",
    "69458d8d7a32f37c673186d365bfa073ea15077a64bc689ef9c0c7ed5459e134",
)
_PHENOTYPES = Download(
    _COMETHDMR,
    "data/pheno_df.rda",
    "d203a08d12d8308d542a7321cfed4872605f89cf77747f5f93f3ce8fe9184ca2",
)
_MARKERS = Download(
    _CETYGO,
    "data/pfcdata.rda",
    "1836f396207f78b22758493cd55ff394a2a3a93674a161bac0daf1335a5ff90d",
)


def sorted_cortex(*, manifest: ManifestLike = "450K") -> AnnData:
    """Return sorted neurons and glia from the prefrontal cortex of 29 control donors.

    These are 10,000 probes of FlowSorted.DLPFC.450k, from the R package quantro (GPL-3). They hold
    too few markers of the published panels to be deconvolved by them.

    Parameters
    ----------
    manifest
        Illumina's 450K manifest; by default the array's annotation is downloaded.

    Returns
    -------
    AnnData
        58 samples with raw intensities. `obs` has `cell_type` ("neuron" for NeuN-positive nuclei,
        "glia" for the rest), `donor`, `age`, `sex`, `ethnicity`, `pmi`, `slide` and `position`.
    """
    adata = io.read_rds(_SORTED.fetch(), manifest=manifest)
    samples = adata.obs.rename(columns={"SampleID": "donor", "PMI": "pmi"})
    types = samples["CellType"].astype(str).map({"NeuN_pos": "neuron", "NeuN_neg": "glia"})
    samples = samples.assign(cell_type=types, donor=samples["donor"].astype(str))
    adata.obs = samples[
        ["cell_type", "donor", "age", "sex", "ethnicity", "pmi", "slide", "position"]
    ]
    return adata


def cortex_chr22(*, manifest: ManifestLike | None = "450K") -> AnnData:
    """Return 20 bulk prefrontal cortices with their Braak stages, at 8,552 probes of chromosome 22.

    These are betas of GEO's GSE59685, from the R package coMethDMR (GPL-3).

    Parameters
    ----------
    manifest
        Illumina's 450K manifest; by default the array's annotation is downloaded. With None the
        probes have no positions.

    Returns
    -------
    AnnData
        `obs` has `braak` (0 to 6), `age`, `sex`, `donor` and `slide`.
    """
    adata = io.read_rds(_CHR22.fetch(), manifest=manifest, samples=_PHENOTYPES.fetch())
    samples = adata.obs.rename(columns={"stage": "braak", "age.brain": "age"})
    donors = samples["subject.id"].astype(int).astype(str)
    samples = samples.assign(sex=obs.sexes(samples["sex"]), donor=donors)
    adata.obs = samples[["braak", "age", "sex", "donor", "slide"]]
    return adata


def cortex_markers() -> AnnData:
    """Return 10 bulk prefrontal cortices at most markers of the published panels 1 to 5.

    These are betas from the R package CETYGO (Artistic-2.0), without phenotypes or positions.
    """
    return io.read_rds(_MARKERS.fetch())
