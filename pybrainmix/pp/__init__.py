"""Preprocessing: quality control, filters and normalisation."""

from pybrainmix.pp._dasen import dasen
from pybrainmix.pp._noob import noob
from pybrainmix.pp._pfilter import pfilter
from pybrainmix.pp._qc import QCSummary, qc, qc_summary
from pybrainmix.pp._sorting import check_sorting

__all__ = ["QCSummary", "check_sorting", "dasen", "noob", "pfilter", "qc", "qc_summary"]
