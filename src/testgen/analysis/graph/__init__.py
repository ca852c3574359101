"""The dependency graph between symbols: each file is indexed alone, and the indexes are then linked."""
