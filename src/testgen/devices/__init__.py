"""Needs and their evidence: what each case does on machines with and without a GPU."""
