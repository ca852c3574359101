"""The semantics of pytest and unittest: discovery, fixtures, marks, parametrization and ids."""
