"""Stores a fitted classifier so that it loads safely, and under later library versions."""
