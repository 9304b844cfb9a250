"""What a scanner would read from a sample's betas."""

import numpy as np
import pandas as pd

from pybrainmix._core.manifest import ARRAYS, Manifest
from pybrainmix._core.signals import Layout, Scan
from pybrainmix._stats import Array

_BACKGROUND, _BACKGROUND_SD = 180, 45


class Scanner:
    """Turns betas into readings, with each sample's own brightness, dye bias and background."""

    def __init__(self, manifest: Manifest, rng: np.random.Generator) -> None:
        listed = [manifest.probes[column].dropna() for column in ("address_a", "address_b")]
        addresses = np.unique(
            np.concatenate([*listed, manifest.controls["address"]]).astype(np.int32)
        )
        if manifest.array in ARRAYS:
            # Real scans hold addresses that no manifest lists, and their number names the array.
            unlisted = ARRAYS[manifest.array].scans[-1].start - len(addresses)
            addresses = np.r_[addresses, addresses[-1] + 1 + np.arange(unlisted, dtype=np.int32)]
        self.addresses = addresses
        self.layout = layout = Layout(manifest, addresses)
        self._brightness = rng.lognormal(np.log(10_000), 0.3, len(layout.var)).astype(np.float32)
        self._x, self._y = ((layout.var["chrom"] == c).to_numpy() for c in ("chrX", "chrY"))
        green, red = _bright_controls(layout.controls)
        self._controls = np.r_[
            layout.extras["controls_green"][green], layout.extras["controls_red"][red]
        ]

    def scan(self, betas: Array, genotypes: Array, male: bool, rng: np.random.Generator) -> Scan:
        """Read one sample. Genotypes are 0, 0.5 or 1."""
        layout, n = self.layout, len(self.addresses)
        signal = np.zeros(2 * n, np.float32)
        total = self._brightness.copy()
        total[self._x] *= 0.65 if male else 1
        total[self._y] *= 0.65 if male else 0
        signal[layout.meth], signal[layout.unmeth] = total * betas, total * (1 - betas)
        alleles = np.clip(genotypes + rng.normal(0, 0.02, len(genotypes)), 0, 1)
        signal[layout.snp_meth], signal[layout.snp_unmeth] = 9000 * alleles, 9000 * (1 - alleles)
        signal[self._controls] = rng.normal(8000, 400, len(self._controls))

        channels = signal.reshape(2, n)
        channels *= rng.lognormal(0, 0.12) * rng.lognormal(0, 0.04, (2, 1))
        background = _BACKGROUND * rng.lognormal(0, 0.15)
        # The betas stand for measured ones, which hold the usual background already.
        channels += np.where(channels > 0, background - _BACKGROUND, background)
        channels += _BACKGROUND_SD * rng.standard_normal((2, n), np.float32)
        green, red = np.clip(channels, 1, 65535).astype(np.uint16)
        beads = rng.integers(6, 24, n, np.uint8)
        beads[rng.integers(n, size=n // 1000)] = 2
        return Scan(green, red, beads)


def _bright_controls(controls: pd.DataFrame) -> tuple[Array, Array]:
    """Tell which controls shine in green, and which in red, after full conversion."""
    kind = controls["type"]
    number = controls["name"].str.extract(r"Conversion I\WC(\d)", expand=False).astype(float)
    green = kind.isin(["NORM_C", "NORM_G", "NORMALIZATION-GREEN"]) | (number <= number.max() / 2)
    red = kind.isin(["NORM_A", "NORM_T", "NORMALIZATION-RED", "BISULFITE CONVERSION II"])
    return green.to_numpy(), (red | (number > number.max() / 2)).to_numpy()
