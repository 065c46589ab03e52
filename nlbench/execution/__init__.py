"""Computes tasks in worker processes or on a Dask cluster. It changes no plan."""
