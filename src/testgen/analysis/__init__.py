"""Questions about a whole suite: its tests, lane verdicts and dependencies."""
