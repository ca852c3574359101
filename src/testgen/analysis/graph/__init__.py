"""The dependency graph between symbols: each file is summarized alone, and the summaries are then linked."""
