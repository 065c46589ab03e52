"""Renders a Leaderboard. Every format shows the same tables."""
