"""Kernels of quality control and normalisation."""
