"""One reader for each kind of CI file. Each gives jobs."""
