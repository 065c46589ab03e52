"""Finds plugins, and turns specs into them."""
