"""Tools: deconvolution, site models and regions."""

from pybrainmix.tl._annotate import annotate
from pybrainmix.tl._associate import associate
from pybrainmix.tl._bumphunt import bumphunt
from pybrainmix.tl._calibrate import calibrate
from pybrainmix.tl._deconvolve import deconvolve
from pybrainmix.tl._differential import differential
from pybrainmix.tl._meta import meta_analyze
from pybrainmix.tl._reconstruct import reconstruct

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
