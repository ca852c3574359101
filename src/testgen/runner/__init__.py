"""Runs tests in child processes, and survives their hangs and crashes."""
