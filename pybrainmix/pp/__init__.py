"""Preprocessing: quality control, filters and normalisation."""

from pybrainmix.pp._dasen import dasen
from pybrainmix.pp._pfilter import pfilter

__all__ = ["dasen", "pfilter"]
