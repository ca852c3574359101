"""Arguments and exit status: one module per command."""
