"""The brain models of Hannon et al. (2024) and CETYGO's blood model."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from pybrainmix._core.downloads import Download
from pybrainmix._core.files import PathLike
from pybrainmix._core.messages import require_choice
from pybrainmix._robjects.files import read_objects
from pybrainmix.panels._files import read
from pybrainmix.panels._panel import Panel

_CETYGO = "ejh243/CETYGO/78a050cf8baf1347ad263e27d4d87d7598b8f6f4"
_BRAIN = Download(
    _CETYGO,
    "data/modelBrainCoef.rda",
    "e3f13f421b6799e41ffd6d2ef867956d5f28b3b479660669cdb62a10f1ea03ab",
)
_BLOOD = Download(
    _CETYGO,
    "data/modelBloodCoef.rda",
    "ac21a4b15e5f056bdf744a913097f4e0add125cdd9998a0004cbf236d6ebd18c",
)

# IDOL needs more than two cell types, so panel 3 has no IDOL model.
BRAIN_MODELS = tuple(
    f"brain-{number}-{method}"
    for method in ("anova", "idol")
    for number in range(1, 9)
    if (number, method) != (3, "idol")
)

# The model that estimates each cell type best, from the authors' analysis scripts.
BEST_MODELS = {
    "NeuNPos": "brain-1-anova",
    "NeuNNeg_SOX10Neg": "brain-1-anova",
    "SATB2Pos": "brain-3-anova",
    "SATB2Neg": "brain-3-anova",
    "NeuNNeg_SOX10Pos": "brain-4-idol",
    "NeuNNeg_Sox10Neg_IRF8Pos": "brain-5-idol",
    "NeuNNeg_Sox10Neg_IRF8Neg": "brain-5-idol",
    "NeuNNeg": "brain-6-anova",
    "NeuNPos_SOX6Pos": "brain-6-anova",
    "NeuNPos_SOX6Neg": "brain-6-anova",
}

# Each cell type's label and class. SATB2Neg holds both neurons and glia.
_TYPES = {
    "NeuNPos": ("Neurons", "neuron"),
    "SATB2Pos": ("Excitatory neurons (SATB2+)", "neuron"),
    "NeuNPos_SOX6Neg": ("Excitatory neurons", "neuron"),
    "NeuNPos_SOX6Pos": ("Inhibitory neurons", "neuron"),
    "NeuNNeg": ("Glia", "glia"),
    "NeuNNeg_SOX10Pos": ("Oligodendrocytes", "glia"),
    "NeuNNeg_SOX10Neg": ("Microglia and astrocytes", "glia"),
    "NeuNNeg_Sox10Neg_IRF8Pos": ("Microglia", "glia"),
    "NeuNNeg_Sox10Neg_IRF8Neg": ("Astrocytes", "glia"),
    "SATB2Neg": ("All but excitatory neurons", ""),
    "Bcell": ("B cells", ""),
    "CD4T": ("CD4+ T cells", ""),
    "CD8T": ("CD8+ T cells", ""),
    "Gran": ("Granulocytes", ""),
    "Mono": ("Monocytes", ""),
    "NK": ("Natural killer cells", ""),
}
_GARBLED = {"NeuNNeg_Sox10Neg_NeuNNeg_Sox10Neg_IRF8Pos": "NeuNNeg_Sox10Neg_IRF8Pos"}
_OVERLAPPING = ("NeuNPos", "SATB2Pos")


def available() -> list[str]:
    """Name the published panels."""
    return [*BRAIN_MODELS, "blood"]


def load(name: str) -> Panel:
    """Return a published panel, which is downloaded on first use.

    Parameters
    ----------
    name
        "brain-1-anova" … "brain-8-anova", "brain-1-idol" … "brain-8-idol" (but 3), or "blood".
    """
    name = name.lower()
    require_choice("panel", name, available())
    if name == "blood":
        means = _models(_BLOOD)
    else:
        _, number, method = name.split("-")
        means = _models(_BRAIN)[method.upper()][int(number) - 1].rename(columns=_GARBLED)
    classes = {cell_type: _TYPES[cell_type][1] for cell_type in means}
    return Panel(
        means,
        name,
        classes=classes if all(classes.values()) else {},
        labels={cell_type: _TYPES[cell_type][0] for cell_type in means},
        overlapping=_OVERLAPPING if set(_OVERLAPPING) <= set(means) else (),
    )


def resolve(panel: Panel | PathLike) -> Panel:
    """Return a panel that is given as itself, by its published name or by its file."""
    if isinstance(panel, Panel):
        return panel
    if not isinstance(panel, str | os.PathLike):
        raise ValueError(
            f"A panel is a Panel, a published name or a file, not a {type(panel).__name__}. "
            "panels.Panel(means) makes one of a table."
        )
    if isinstance(panel, str) and panel.lower() in available():
        return load(panel)
    path = Path(panel).expanduser()
    is_file = path.is_file() or path.suffix or len(path.parts) > 1
    return read(path) if is_file else load(str(panel))


@cache
def _models(file: Download) -> Any:
    (models,) = read_objects(file.fetch()).values()
    return models
