"""Figures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from pybrainmix.pl._colors import cell_type_colors
from pybrainmix.pl._composition import accuracy, cetygo, composition
from pybrainmix.pl._drivers import drivers
from pybrainmix.pl._enrichment import enrichment
from pybrainmix.pl._forest import forest
from pybrainmix.pl._genome_wide import manhattan, qq, volcano
from pybrainmix.pl._qc import age, components, conversion, densities, identity, intensities, sex
from pybrainmix.pl._region import region
from pybrainmix.pl._site import site

__all__ = [
    "accuracy",
    "age",
    "cell_type_colors",
    "cetygo",
    "components",
    "composition",
    "conversion",
    "densities",
    "drivers",
    "enrichment",
    "forest",
    "identity",
    "intensities",
    "manhattan",
    "qq",
    "region",
    "sex",
    "site",
    "volcano",
]
