"""Checked settings, lanes and the configuration of pytest."""
