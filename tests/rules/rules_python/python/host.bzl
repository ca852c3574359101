"""Tells the stand-in rules which Python runs the tests."""

def _host_python(ctx):
    ctx.file("BUILD.bazel", "")
    ctx.file("info.bzl", "PYTHON = %r\n" % ctx.getenv("TESTGEN_PYTHON"))

host_python = repository_rule(_host_python)
