"""Files, module resolution, the cache and worker processes."""
