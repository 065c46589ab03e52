"""Turns a suite and its inputs into an immutable plan of rows and tasks. It runs no task."""
