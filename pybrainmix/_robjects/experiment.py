"""Where each R class keeps its matrices, samples and probes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from pybrainmix._core.messages import listing
from pybrainmix._robjects.frames import dimnames, ranges_to_frame, to_frame, to_index
from pybrainmix._robjects.value import RValue

MINFI_CLASSES = (
    *("RGChannelSet", "RGChannelSetExtended", "MethylSet", "GenomicMethylSet"),
    *("RatioSet", "GenomicRatioSet"),
)
CLASSES = (
    *MINFI_CLASSES,
    *("MethyLumiSet", "MethyLumiM", "ExpressionSet"),
    *("SummarizedExperiment", "RangedSummarizedExperiment"),
)
_SLOTS = (("assays", "colData"), ("assayData", "phenoData"))
_METHYLATION = {"beta", "betas", "bvals", "meth", "methylated", "m", "mvalues", "mvals", "green"}


@dataclass
class Experiment:
    """The parts that all the classes share. The assays are still R's, probes × samples."""

    source: RValue
    assays: Mapping[str, RValue]
    samples: pd.DataFrame
    probes: pd.DataFrame
    ranges: pd.DataFrame = field(default_factory=pd.DataFrame)


def is_experiment(value: RValue) -> bool:
    """Tell whether the value is of one of `CLASSES`, or extends one and names its methylation.

    A file does not hold a class's parents, so the slots decide. Other subclasses hold counts:
    BSseq's assay "M" is of reads, not M-values.
    """
    if value.describe() in CLASSES:
        return True
    extends = value.type == "S4" and any(all(map(value.slot, pair)) for pair in _SLOTS)
    names = {name.lower() for name in _assays(value)} if extends else set()
    return "cov" not in names and bool(names & _METHYLATION)


def unpack(value: RValue) -> Experiment:
    """Take an object apart by its slots. minfi's classes were eSets until 2017."""
    experiment = _eset(value) if value.slot("assayData") else _summarized(value)
    if not experiment.assays:
        raise ValueError(f"This {value.describe()} holds no assay.")
    return experiment


def _eset(value: RValue) -> Experiment:
    samples, probes = (to_frame(value.slot(name)) for name in ("phenoData", "featureData"))
    return _named(Experiment(value, _assays(value), samples, probes))


def _assays(value: RValue) -> Mapping[str, RValue]:
    if value.slot("assayData"):
        return value.slot("assayData").members()
    # Before Bioconductor 3.10 the assays were a field of a reference class.
    holder = value.slot("assays", "data") or value.slot("assays", ".xData").members()[".->data"]
    content = holder.slot("listData")
    names = content.text("names") or [""] * len(content.data)
    return {
        name or f"assay{i}": assay
        for i, (name, assay) in enumerate(zip(names, content.data, strict=True), 1)
    }


def _summarized(value: RValue) -> Experiment:
    experiment = Experiment(value, _assays(value), to_frame(value.slot("colData")), pd.DataFrame())
    ranges = value.slot("rowRanges")
    if ranges.slot("seqnames"):
        experiment.ranges = ranges_to_frame(ranges)
        experiment.probes = to_frame(ranges.slot("elementMetadata"))
        index = to_index(ranges.slot("ranges", "NAMES"))
    else:
        experiment.probes = to_frame((ranges or value).slot("elementMetadata"))
        index = to_index(ranges.slot("partitioning", "NAMES") or value.slot("NAMES"))
    if index is not None:
        experiment.probes.index = index
    return _named(experiment)


def _named(experiment: Experiment) -> Experiment:
    """Take the names that the tables lack from the first assay."""
    first = next(iter(experiment.assays.values()), None)
    for axis, table in enumerate((experiment.probes, experiment.samples)):
        if first is not None and isinstance(table.index, pd.RangeIndex):
            names = dimnames(first)[axis]
            if names is None:
                raise ValueError(
                    f"This {experiment.source.describe()} (assays: {listing(experiment.assays)}) "
                    f"has no {('probe', 'sample')[axis]} names. "
                    f"Set its {('rownames', 'colnames')[axis]} in R."
                )
            table.index = names
    return experiment
