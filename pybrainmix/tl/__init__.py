"""Tools: deconvolution, site models and regions."""

from pybrainmix.tl._deconvolve import deconvolve

__all__ = ["deconvolve"]
