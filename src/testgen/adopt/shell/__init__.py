"""Follows shell scripts to their pytest calls, without running anything."""
