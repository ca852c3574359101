"""Durations and shard assignment."""
