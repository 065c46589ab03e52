"""Reads the suite and its datasets and draws the noisy labels, whose digests the keys need."""
