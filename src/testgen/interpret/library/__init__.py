"""Models of the builtins and the standard library. Each module has `MODELS` and perhaps `CONSTANTS`, by dotted name."""
