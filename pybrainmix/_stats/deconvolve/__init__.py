"""Kernels that choose markers and estimate proportions."""
