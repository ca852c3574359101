"""Source text to IR. `parse` uses libcst, and `parse_quickly` Python's own parser."""
