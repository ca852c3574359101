"""Proves what lets shards do less than plain pytest: cut a test by position, and leave other files unimported.

Both hang on where a file's cases come from. The evaluator gives their values in one process, with one file imported.
Here the question is what else they could have been, so this reads all the code that could shape them, on any path.
"""
