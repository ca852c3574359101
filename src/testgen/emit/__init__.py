"""Generated files: pure functions from a plan or from settings to text."""
