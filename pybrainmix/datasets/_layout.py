"""An invented array, and its manifest in Illumina's layout."""

from pathlib import Path

import numpy as np
import pandas as pd

from pybrainmix._core.manifest import Manifest
from pybrainmix._core.manifest.table import control_table, indexed, positions, probe_table

_N_SNPS = 60
_CHROMOSOMES = [*map(str, range(1, 23)), "X", "Y"]
_CONTROLS = [
    *(("NEGATIVE", f"Negative {i}") for i in range(1, 277)),
    *(("STAINING", f"{stain} (High)") for stain in ("Biotin", "DNP")),
    *(("EXTENSION", f"Extension ({base})") for base in "ACGT"),
    *(("NON-POLYMORPHIC", f"NP ({base})") for base in "ACGT"),
    *(("HYBRIDIZATION", f"Hyb ({level})") for level in ("Low", "Medium", "High")),
    *(("TARGET REMOVAL", f"Target Removal {i}") for i in (1, 2)),
    *(("SPECIFICITY I", f"GT Mismatch {i} (PM)") for i in range(1, 7)),
    *(("SPECIFICITY II", f"Specificity {i}") for i in range(1, 4)),
    *(("BISULFITE CONVERSION I", f"BS Conversion I-{k}{i}") for k in "CU" for i in range(1, 7)),
    *(("BISULFITE CONVERSION II", f"BS Conversion II-{i}") for i in range(1, 5)),
    *((f"NORM_{base}", f"Norm_{base}{i}") for base in "ACGT" for i in range(1, 31)),
]


def invent_manifest(n_probes: int, rng: np.random.Generator) -> Manifest:
    """Lay out probes as on the 450K array: many alone, some in dense clusters, 28% of type I."""
    shares = np.r_[np.linspace(0.07, 0.0186, 22), 0.023, 0.002]
    chrom = np.searchsorted(
        np.cumsum(shares / shares.sum()), (np.arange(n_probes) + 0.5) / n_probes
    )
    sizes = np.where(rng.random(n_probes) < 0.8, 1, 1 + rng.geometric(0.2, n_probes))
    starts = np.isin(np.arange(n_probes), sizes.cumsum())
    gaps = np.where(starts, rng.integers(1000, 9000, n_probes), rng.integers(2, 200, n_probes))
    pos = pd.Series(gaps).groupby(chrom).cumsum() + 10_000

    total = n_probes + _N_SNPS
    names = [f"cg{i:08d}" for i in rng.permutation(n_probes)] + [
        f"rs{i}" for i in range(1, _N_SNPS + 1)
    ]
    addresses = 10_000_000 + 7 * rng.permutation(2 * total + len(_CONTROLS))
    channel = pd.Series(rng.choice(["Grn", "Red", ""], total, p=[0.1, 0.18, 0.72]))
    a, b, controls = (pd.Series(part) for part in np.split(addresses, [total, 2 * total]))
    probes = probe_table(pd.Series(names), a, b.mask(channel == ""), channel)
    placed = positions(pd.Series(pd.Categorical.from_codes(chrom, _CHROMOSOMES)), pos)
    kinds, labels = (pd.Series(part) for part in zip(*_CONTROLS, strict=True))
    return Manifest(
        indexed(placed.join(probes, how="right")),
        control_table(controls, kinds, labels),
        "custom",
        "hg19",
    )


def write_manifest(manifest: Manifest, path: Path) -> None:
    """Write a manifest as Illumina's CSV."""
    probes = manifest.probes
    assay = pd.DataFrame(
        {
            "IlmnID": probes.index,
            "Name": probes.index,
            "AddressA_ID": probes["address_a"],
            "AddressB_ID": probes["address_b"],
            "Infinium_Design_Type": probes["design"],
            "Color_Channel": probes["channel"],
            "Genome_Build": manifest.genome_build,
            "CHR": probes["chrom"].str.removeprefix("chr"),
            "MAPINFO": probes["pos"],
        }
    )
    if "gene" in probes:
        assay["UCSC_RefGene_Name"] = probes["gene"]
    controls = manifest.controls.assign(colour="Black")[["address", "type", "colour", "name"]]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(
            f"[Heading]\nDescriptor File Name,simulated\nLoci Count ,{len(probes)}\n[Assay]\n"
        )
        assay.to_csv(file, index=False, lineterminator="\n")
        file.write("[Controls]\n")
        controls.to_csv(file, index=False, header=False, lineterminator="\n")
