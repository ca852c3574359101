"""The largest source that is analysed."""

MAX_SOURCE_BYTES = 4_000_000
MAX_NESTING = 400
"""Of expressions in each other, a chain of operators or calls included, and of `elif` branches."""
