"""Colours, from the colour-blind-safe schemes of Okabe and Ito and of Paul Tol."""

import re
from collections.abc import Iterable
from itertools import chain, cycle

from pybrainmix._core.obs import plain_name

INK, GREY, PALE = "#222222", "#808080", "#BBBBBB"
ALERT, ISLAND = "#882255", "#117733"
GROUPS = ("#332288", "#DDAA33", "#44AA99", "#CC6677", "#88CCEE", "#117733", "#AA4499", "#999933")

# The first pattern that a plain name matches decides, so subtypes stand before their classes.
_CELL_TYPES = {
    "bulk": INK,
    "micro.*astro|sox10neg$": "#117733",
    "micro|irf8pos": "#CC79A7",
    "astro|irf8neg": "#009E73",
    "oligo|sox10pos": "#56B4E9",
    "inhib|gaba|sox6pos": "#882255",
    "excit|glut|sox6neg|satb2pos": "#E69F00",
    "glia|nonneu|neunneg|satb2neg": "#0072B2",
    "neuron|neunpos": "#D55E00",
}
_SPARE = ("#332288", "#999933", "#44AA99", *list(_CELL_TYPES.values())[:0:-1])


def cell_type_colors(cell_types: Iterable[object]) -> dict[str, str]:
    """Return the colour that every figure gives each cell type.

    A brain cell type is known by its name, so "neuron", "Neurons" and "NeuNPos" look alike. Other
    types take the colours that are left, in the order of their names.

    Examples
    --------
    >>> cell_type_colors(["neuron", "glia"])
    {'neuron': '#D55E00', 'glia': '#0072B2'}
    """
    names = list(dict.fromkeys(map(str, cell_types)))
    colors: dict[str, str] = {}
    for name in sorted(names):
        matches = (c for pattern, c in _CELL_TYPES.items() if re.search(pattern, plain_name(name)))
        if (color := next(matches, None)) and color not in colors.values():
            colors[name] = color
    spare = chain([color for color in _SPARE if color not in colors.values()], cycle(_SPARE))
    colors |= zip(sorted(set(names) - set(colors)), spare, strict=False)
    return {name: colors[name] for name in names}
