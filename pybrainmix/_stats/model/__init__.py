"""Kernels of the linear models: fitting, testing and pooling."""
