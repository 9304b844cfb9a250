"""A seeded simulator of bulk cohorts and sorted references."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import panels
from pybrainmix._core import container, provenance
from pybrainmix._core.compute import threads
from pybrainmix._core.files import PathLike
from pybrainmix._core.manifest import Manifest, ManifestLike
from pybrainmix._core.obs import control_first
from pybrainmix._core.probes import base_names
from pybrainmix._core.signals import Scan, from_scans
from pybrainmix._manifests import load_manifest
from pybrainmix._stats import Array
from pybrainmix.datasets._layout import invent_manifest, write_manifest
from pybrainmix.datasets._methylome import Methylome
from pybrainmix.datasets._scanner import Scanner
from pybrainmix.io._idat_format import Idat, write_idat
from pybrainmix.panels import Panel

_GLIA = ["Oligodendrocyte", "Astrocyte", "Microglia", "Endothelial", "Precursor"]
_CONCENTRATION = 20
# Independent random streams, so that any sample can be drawn without the others.
_COHORT, _SORTED, _BETAS, _SCAN, _DONOR = range(5)


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Simulated samples and their truth. They are drawn on demand, one at a time.

    Attributes
    ----------
    samples
        The sample sheet: `slide`, `position`, `donor`, `diagnosis`, `age` and `sex`.
    proportions
        The true proportions, samples × cell types.
    regions
        The planted regions: `cell_type`, `chrom`, `start`, `end`, `n_probes` and `effect`.
    panel
        The cell types' true means at their markers.
    manifest
        The array.
    """

    samples: pd.DataFrame
    proportions: pd.DataFrame
    regions: pd.DataFrame
    panel: Panel
    manifest: Manifest
    _methylome: Methylome = field(repr=False)
    _scanner: Scanner = field(repr=False)
    _seed: tuple[int, int]

    @property
    def profiles(self) -> pd.DataFrame:
        """The true betas of controls, probes × cell types."""
        return self._by_type(self._methylome.profiles)

    @property
    def effects(self) -> pd.DataFrame:
        """The true differences of cases from controls, probes × cell types."""
        return self._by_type(self._methylome.effects)

    def betas(self) -> AnnData:
        """Return the samples as betas, free of the scanner's artefacts."""
        values = np.empty((len(self.samples), len(self._methylome.var)), np.float32)
        for i, row in enumerate(threads.in_threads(self._betas, range(len(values)), "Simulating")):
            values[i] = row
        adata = container.build(
            values,
            self.samples.copy(),
            self._methylome.var.copy(),
            array=self.manifest.array,
            genome_build=self.manifest.genome_build,
        )
        provenance.record(adata, "simulate", {"seed": self._seed[0]})
        return adata

    def raw(self) -> AnnData:
        """Return the samples as `io.read_idat` would read them, without writing files."""
        adata = from_scans(self._scan, self._scanner.layout, self.samples.copy(), beads=True)
        provenance.record(adata, "simulate", {"seed": self._seed[0]})
        return adata

    def sorted(self, n_donors: int = 10) -> "Simulation":
        """Return a reference: every cell type, pure, from each of some new control donors."""
        seed = (self._seed[0], _SORTED)
        types = self.panel.cell_types
        donors = _donors(n_donors, "R", np.random.default_rng(seed)).assign(diagnosis="control")
        samples = _on_slides(donors.merge(pd.DataFrame({"cell_type": types}), how="cross"), seed)
        pure = pd.DataFrame(np.tile(np.eye(len(types)), (n_donors, 1)), samples.index, types)
        parts = self.panel, self.manifest, self._methylome, self._scanner, seed
        return Simulation(samples, pure, self.regions[:0], *parts)

    def write_idat(self, folder: PathLike, *, gzip: bool = False) -> None:
        """Write the IDAT files, `SampleSheet.csv` and `manifest.csv` into a folder."""
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise FileExistsError(f"{folder} is not empty. Give a new folder.")

        def write(i: int) -> None:
            green, red, beads = self._scan(i)
            assert beads is not None
            sample = self.samples.iloc[i]
            for colour, means in (("Grn", green), ("Red", red)):
                path = folder / f"{sample.name}_{colour}.idat{'.gz' * gzip}"
                idat = Idat(self._scanner.addresses, means, beads)
                write_idat(path, idat, slide=sample["slide"], position=sample["position"])

        threads.for_each(write, range(len(self.samples)), "Writing IDAT files")
        names = {"slide": "Sentrix_ID", "position": "Sentrix_Position"}
        self.samples.rename(columns=names).to_csv(folder / "SampleSheet.csv", index=False)
        write_manifest(self.manifest, folder / "manifest.csv")

    def recovery(self, regions: pd.DataFrame, fwer: float = 0.05) -> tuple[pd.DataFrame, int]:
        """Compare a table of `tl.bumphunt` with the truth.

        Returns
        -------
        DataFrame
            The planted regions, with the `estimate` and `fwer` of the best significant region
            that overlaps each in its own cell type, or NaN.
        int
            The number of significant regions that overlap none.
        """
        called = regions[regions["fwer"] <= fwer].astype({"cell_type": str, "chrom": str})
        pairs = self.regions.reset_index(names="planted").merge(
            called.reset_index(names="called"), on=["cell_type", "chrom"], suffixes=("", "_called")
        )
        pairs = pairs[
            (pairs["start"] <= pairs["end_called"]) & (pairs["end"] >= pairs["start_called"])
        ]
        best = (
            pairs.sort_values("fwer", kind="stable")
            .groupby("planted")[["estimate", "fwer"]]
            .first()
        )
        return self.regions.join(best), len(called) - pairs["called"].nunique()

    def _by_type(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values.T, self._methylome.var.index, self.panel.cell_types, copy=True)

    def _betas(self, i: int) -> Array:
        case = self.samples["diagnosis"].iloc[i] == "case"
        rng = np.random.default_rng([*self._seed, _BETAS, i])
        return self._methylome.draw(self.proportions.to_numpy()[i], case, rng)

    def _scan(self, i: int) -> Scan:
        sample = self.samples.iloc[i]
        donor = np.random.default_rng([*self._seed, _DONOR, *sample["donor"].encode()])
        genotypes = donor.binomial(2, 0.5, len(self._scanner.layout.snp_names)) / 2
        rng = np.random.default_rng([*self._seed, _SCAN, i])
        return self._scanner.scan(self._betas(i), genotypes, sample["sex"] == "M", rng)


def simulate(
    n_samples: int = 48,
    n_probes: int = 20_000,
    *,
    n_cell_types: int = 3,
    neurons: tuple[float, float] = (0.5, 0.4),
    regions: Mapping[str, int] | None = None,
    effect: float = 0.25,
    noise: float = 0.02,
    manifest: ManifestLike | None = None,
    panel: Panel | str | None = None,
    seed: int = 0,
) -> Simulation:
    """Simulate a case-control study of bulk cortex, with known proportions and planted regions.

    Parameters
    ----------
    n_samples
        Half are cases.
    n_probes
        The size of an invented array; 865,000 is that of EPIC.
    n_cell_types
        Neurons and one to five kinds of glia.
    neurons
        The mean proportion of neurons in controls and in cases.
    regions
        How many regions to plant in "neuron", in "glia" or in a cell type by name. By default
        there is one in neurons per 2,000 probes and one in glia per 4,000, up to 20 and 10.
    effect
        The difference in beta within a planted region, up or down at random.
    noise
        The typical SD between donors at a beta of 0.5.
    manifest
        A real array's layout, in place of the invented one.
    panel
        A panel, such as "brain-1-anova", whose cell types and markers the cohort takes. It needs
        the manifest of an array with those markers.
    seed
        The same seed gives the same samples.

    Examples
    --------
    >>> study = simulate(12, 2000)
    >>> study.betas().shape, study.sorted(4).raw().shape
    ((12, 2000), (12, 2000))
    """
    if n_samples < 1 or n_probes < 200 or not 2 <= n_cell_types <= 1 + len(_GLIA):
        raise ValueError("simulate needs a sample, at least 200 probes, and 2 to 6 cell types.")
    if not all(0 < share < 1 for share in neurons) or not 0 <= effect <= 0.7:
        raise ValueError("neurons must lie between 0 and 1, and effect between 0 and 0.7.")
    rng = np.random.default_rng(seed)
    array = invent_manifest(n_probes, rng) if manifest is None else load_manifest(manifest)
    scanner = Scanner(array, rng)
    methylome, panel = _cell_types(scanner.layout.var, n_cell_types, panel, noise, rng)

    is_neuron = np.array([panel.classes[name] == "neuron" for name in panel.cell_types])
    members = {name: [k] for k, name in enumerate(panel.cell_types)}
    members |= {"neuron": list(np.flatnonzero(is_neuron)), "glia": list(np.flatnonzero(~is_neuron))}
    if regions is None:
        count = min(len(methylome.var) // 2000, 20)
        regions = {"neuron": count, "glia": count // 2}
    planted = methylome.plant(regions, members, effect, panel.means.index, rng)

    samples = _on_slides(_donors(n_samples, "D", rng), (seed, _COHORT))
    share = np.where(samples["diagnosis"] == "case", neurons[1], neurons[0])[:, None]
    means = np.where(is_neuron, share / is_neuron.sum(), (1 - share) / (~is_neuron).sum())
    draws = rng.gamma(_CONCENTRATION * means)
    proportions = pd.DataFrame(draws / draws.sum(axis=1)[:, None], samples.index, panel.cell_types)
    parts = panel, array, methylome, scanner, (seed, _COHORT)
    return Simulation(samples, proportions, planted, *parts)


def _cell_types(
    var: pd.DataFrame, count: int, panel: Panel | str | None, noise: float, rng: np.random.Generator
) -> tuple[Methylome, Panel]:
    if panel is None:
        names = ["Neuron", *(_GLIA[: count - 1] if count > 2 else ["Glia"])]
        methylome = Methylome(var, names, noise, rng)
        classes = dict.fromkeys(names, "glia") | {"Neuron": "neuron"}
        return methylome, Panel(methylome.markers(), name="simulated", classes=classes)
    panel = panels.load(panel) if isinstance(panel, str) else panel
    if (
        set(panel.classes.values()) != {"neuron", "glia"}
        or not panel.means.index.isin(base_names(var.index)).any()
    ):
        raise ValueError(
            f"Panel {panel.name} must class its types as neurons and glia, and manifest= must be "
            "that of an array with its markers."
        )
    methylome = Methylome(var, panel.cell_types, noise, rng)
    methylome.adopt(panel.means)
    return methylome, panel


def _donors(count: int, prefix: str, rng: np.random.Generator) -> pd.DataFrame:
    order = np.arange(count)
    return pd.DataFrame(
        {
            "donor": [f"{prefix}{i + 1:03d}" for i in order],
            "diagnosis": np.where(order % 2, "case", "control"),
            "age": rng.integers(55, 96, count),
            "sex": np.where(rng.permutation(count) % 2, "M", "F"),
        }
    )


def _on_slides(samples: pd.DataFrame, seed: tuple[int, int]) -> pd.DataFrame:
    """Name the samples by their places on slides of twelve."""
    slide, well = np.divmod(np.arange(len(samples)), 12)
    places = pd.DataFrame(
        {
            "slide": (9_000_000_001 + 100_000_000 * seed[1] + slide).astype(str),
            "position": [f"R{i % 6 + 1:02d}C{i // 6 + 1:02d}" for i in well],
        }
    )
    return control_first(places.join(samples)).set_axis(places["slide"] + "_" + places["position"])
