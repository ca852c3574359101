"""BUILD files, and the Bazel module whose rules they use."""
