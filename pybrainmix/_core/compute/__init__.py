"""Where work runs: blocks of a matrix, on threads or through Dask, in memory or in tiles."""
