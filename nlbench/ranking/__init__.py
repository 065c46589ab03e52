"""Statistics: result rows in, one Leaderboard out."""
