"""Checks the analysis, a manifest or a finished CI run against what pytest really did."""
