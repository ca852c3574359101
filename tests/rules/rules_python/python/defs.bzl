"""A stand-in for rules_python, which downloads what it needs. It has the attributes that testgen uses."""

load("@host_python//:info.bzl", "PYTHON")

PyInfo = provider("A library's closure.", fields = ["imports", "transitive_sources"])

_LAUNCHER = """#!/bin/sh
R="${{RUNFILES_DIR:-$0.runfiles}}"
R="$(cd "$R" && pwd)"
PYTHONPATH="{path}" PYTHONSAFEPATH=1 exec "{python}" "$R/_main/{main}" "$@"
"""

def _info(ctx):
    deps = [dep[PyInfo] for dep in ctx.attr.deps]
    imports = ["/".join([ctx.label.package or ".", path]) for path in ctx.attr.imports]
    return PyInfo(
        imports = depset(imports, transitive = [dep.imports for dep in deps]),
        transitive_sources = depset(ctx.files.srcs, transitive = [dep.transitive_sources for dep in deps]),
    )

def _runfiles(ctx):
    deps = [target[DefaultInfo].default_runfiles for target in ctx.attr.deps + ctx.attr.data]
    return ctx.runfiles(ctx.files.srcs + ctx.files.data).merge_all(deps)

def _library(ctx):
    return [DefaultInfo(files = depset(ctx.files.srcs), runfiles = _runfiles(ctx)), _info(ctx)]

def _binary(ctx):
    launcher = ctx.actions.declare_file(ctx.label.name)
    path = ":".join(["$R/_main/" + path for path in _info(ctx).imports.to_list()] + ["$R/_main"])
    script = _LAUNCHER.format(main = ctx.file.main.short_path, path = path, python = PYTHON)
    ctx.actions.write(launcher, script, is_executable = True)
    env = {
        name: ctx.expand_make_variables("env", ctx.expand_location(value, ctx.attr.data), {})
        for name, value in ctx.attr.env.items()
    }
    return [DefaultInfo(executable = launcher, runfiles = _runfiles(ctx)), RunEnvironmentInfo(env, ctx.attr.env_inherit)]

_ATTRS = {
    "data": attr.label_list(allow_files = True),
    "deps": attr.label_list(providers = [PyInfo]),
    "imports": attr.string_list(),
    "precompile": attr.string(),
    "srcs": attr.label_list(allow_files = [".py"]),
}
_BINARY_ATTRS = _ATTRS | {
    "env": attr.string_dict(),
    "env_inherit": attr.string_list(),
    "legacy_create_init": attr.int(),
    "main": attr.label(allow_single_file = True, mandatory = True),
}

py_library = rule(_library, attrs = _ATTRS)
py_binary = rule(_binary, attrs = _BINARY_ATTRS, executable = True)
py_test = rule(_binary, attrs = _BINARY_ATTRS, test = True)
