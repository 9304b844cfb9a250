"""Tools: deconvolution, site models and regions."""

from pybrainmix.tl._annotate import annotate
from pybrainmix.tl._associate import associate
from pybrainmix.tl._deconvolve import deconvolve
from pybrainmix.tl._meta import meta_analyze
from pybrainmix.tl._null_studies import calibrate
from pybrainmix.tl._reconstruct import reconstruct
from pybrainmix.tl._regions import bumphunt
from pybrainmix.tl._sites import differential

__all__ = [
    "annotate",
    "associate",
    "bumphunt",
    "calibrate",
    "deconvolve",
    "differential",
    "meta_analyze",
    "reconstruct",
]
