"""One module a rule, named after it. A rule's docstring is its page."""
