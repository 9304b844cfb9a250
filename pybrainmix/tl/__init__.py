"""Tools: deconvolution, site models, regions and their interpretation."""

from pybrainmix.tl._age import predict_age
from pybrainmix.tl._associate import associate
from pybrainmix.tl._biology.annotate import annotate
from pybrainmix.tl._biology.enhancers import enrich_enhancers
from pybrainmix.tl._biology.enrich import enrich
from pybrainmix.tl._deconvolve import deconvolve
from pybrainmix.tl._drivers import drivers
from pybrainmix.tl._meta import meta_analyze, meta_regions
from pybrainmix.tl._model.fit import fit
from pybrainmix.tl._model.fitted_model import Fit
from pybrainmix.tl._model.shorthands import bumphunt, calibrate, differential
from pybrainmix.tl._reconstruct import reconstruct

__all__ = [
    "Fit",
    "annotate",
    "associate",
    "bumphunt",
    "calibrate",
    "deconvolve",
    "differential",
    "drivers",
    "enrich",
    "enrich_enhancers",
    "fit",
    "meta_analyze",
    "meta_regions",
    "predict_age",
    "reconstruct",
]
