"""Figures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from pybrainmix.pl._colors import cell_type_colors
from pybrainmix.pl._composition import accuracy, cetygo, composition
from pybrainmix.pl._forest import forest
from pybrainmix.pl._genome_wide import manhattan, qq, volcano
from pybrainmix.pl._locus import region, site
from pybrainmix.pl._qc import components, conversion, densities, identity, intensities, sex

__all__ = [
    "accuracy",
    "cell_type_colors",
    "cetygo",
    "components",
    "composition",
    "conversion",
    "densities",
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
