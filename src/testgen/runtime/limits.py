"""The limits that configuration and manifests are both checked against."""

MAX_SHARDS = 1000
