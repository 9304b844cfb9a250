"""Measurements of speed and of error rates. Run each as `python -m benchmarks.NAME`."""
