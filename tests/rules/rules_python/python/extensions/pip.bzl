"""A hub with an empty library for each locked requirement: a wrong label fails, and the host has the packages."""

_BUILD = """load("@rules_python//python:defs.bzl", "py_library")

py_library(name = %r, visibility = ["//visibility:public"])
"""

def _hub(ctx):
    for line in ctx.read(ctx.attr.lock).splitlines():
        if "==" in line and not line.startswith((" ", "#")):
            name = line.split("==")[0].lower().replace("-", "_")
            ctx.file(name + "/BUILD.bazel", _BUILD % name)

hub = repository_rule(_hub, attrs = {"lock": attr.label()})

def _pip(ctx):
    for tag in ctx.modules[0].tags.parse:
        hub(name = tag.hub_name, lock = tag.requirements_lock)

_parse = tag_class({"hub_name": attr.string(), "python_version": attr.string(), "requirements_lock": attr.label()})

pip = module_extension(_pip, tag_classes = {"parse": _parse})
