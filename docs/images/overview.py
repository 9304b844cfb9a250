"""Draw overview.png from a simulated study: `python docs/images/overview.py`."""

from pathlib import Path

import matplotlib.pyplot as plt

import pybrainmix as pbm

study = pbm.datasets.simulate(96, neurons=(0.55, 0.35), regions={"neuron": 8})
adata = study.betas()
pbm.tl.deconvolve(adata, study.panel)
fit = pbm.tl.fit(adata, "diagnosis")
bulk = pbm.tl.fit(adata, "diagnosis", model="M1").sites()
unchanged = bulk[bulk["probe"].map(study.effects["Neuron"]) == 0]

figure, axes = plt.subplots(1, 3, figsize=(12, 3.7), layout="constrained")
for ax, sites in zip(axes, (unchanged, fit.sites()), strict=False):
    probe = sites.nsmallest(1, "p_value")["probe"].item()
    pbm.pl.site(adata, probe, "diagnosis", cell_type="neuron", ax=ax)
pbm.pl.region(adata, fit.regions().iloc[0], "diagnosis", genes=False, ax=axes[2])
titles = "Fewer neurons, but no cell has changed", "A change within neurons", "A whole region"
for ax, title in zip(axes, titles, strict=True):
    ax.set_title(title, loc="left", pad=24, fontweight="bold")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
