"""Rules, fixes and report formats."""
