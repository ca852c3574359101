"""Mistakes that the syntax of a file shows, with no evaluation: the facts for the rules that look for them."""
