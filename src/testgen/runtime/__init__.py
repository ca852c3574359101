"""The pytest plugin. It needs only the standard library and pytest, and `emit-conftest` joins it into one file."""
