"""Kernels that find regions and judge them."""
