"""Reads users' tables, arrays and image files."""
