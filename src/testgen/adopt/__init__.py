"""`testgen init`: reads the pytest calls of a project's CI, and proposes or checks lanes."""
