"""Simulated cohorts with known truth."""

from pybrainmix.datasets._simulate import Simulation, simulate

__all__ = ["Simulation", "simulate"]
