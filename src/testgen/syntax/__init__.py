"""Source text to IR. Only `parse` and `lower` import libcst."""
