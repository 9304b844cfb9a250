"""Preprocessing: quality control, filters and normalisation."""

from pybrainmix.pp._bmiq import bmiq
from pybrainmix.pp._dasen import adjusted_dasen, dasen
from pybrainmix.pp._filter import filter_probes
from pybrainmix.pp._funnorm import funnorm
from pybrainmix.pp._merge import merge
from pybrainmix.pp._noob import noob
from pybrainmix.pp._pfilter import pfilter
from pybrainmix.pp._qc import QCSummary, qc, qc_summary
from pybrainmix.pp._replicates import collapse_replicates
from pybrainmix.pp._sorting import check_sorting

__all__ = [
    "QCSummary",
    "adjusted_dasen",
    "bmiq",
    "check_sorting",
    "collapse_replicates",
    "dasen",
    "filter_probes",
    "funnorm",
    "merge",
    "noob",
    "pfilter",
    "qc",
    "qc_summary",
]
