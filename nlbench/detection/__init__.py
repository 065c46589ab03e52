"""Finds wrong labels: out-of-fold predictions, a model of the noise, and its summaries."""
