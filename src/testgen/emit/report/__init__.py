"""The suite as one HTML page."""
