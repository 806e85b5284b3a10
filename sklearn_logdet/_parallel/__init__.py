"""Threads, BLAS limits, dask and progress bars."""
