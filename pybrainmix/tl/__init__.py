"""Tools: deconvolution, site models and regions."""

from pybrainmix.tl._annotate import annotate
from pybrainmix.tl._associate import associate
from pybrainmix.tl._deconvolve import deconvolve
from pybrainmix.tl._fit import Fit, fit
from pybrainmix.tl._meta import meta_analyze
from pybrainmix.tl._reconstruct import reconstruct
from pybrainmix.tl._shorthands import bumphunt, calibrate, differential

__all__ = [
    "Fit",
    "annotate",
    "associate",
    "bumphunt",
    "calibrate",
    "deconvolve",
    "differential",
    "fit",
    "meta_analyze",
    "reconstruct",
]
