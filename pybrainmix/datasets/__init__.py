"""Simulated cohorts with known truth, and small public data sets of real brains."""

from pybrainmix.datasets._public import cortex_chr22, cortex_markers, sorted_cortex
from pybrainmix.datasets._simulate import Simulation, simulate

__all__ = ["Simulation", "cortex_chr22", "cortex_markers", "simulate", "sorted_cortex"]
