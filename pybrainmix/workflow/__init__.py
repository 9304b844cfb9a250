"""The pipeline, its output folder and its report."""
