"""The tests that a change can reach."""
