"""testgen's own commands, run on the files that a target declares."""

load("@rules_python//python:defs.bzl", "PyInfo", "py_binary", "py_test")

_MAIN = Label(":testgen_main.py")

def testgen_lint_test(name, srcs, testgen, config = None, args = [], **kwargs):
    """A test that fails when `testgen lint` finds an error, such as an unmarked GPU test.

    Args:
      name: The name of the test.
      srcs: Files and libraries, such as the `NAME.lib` of each `testgen_test`. Their dependencies come with them.
      testgen: The `pytest-testgen` package.
      config: testgen's or pytest's configuration file. The command runs in its folder.
      args: More arguments for `testgen lint`. Each is one word.
      **kwargs: Attributes of the `py_test`.
    """
    _command(name = name + ".command", testonly = True, srcs = srcs, config = config, words = ["lint"] + args)
    py_test(
        name = name,
        srcs = [_MAIN],
        args = ["$(rootpath :%s.command)" % name],
        data = [name + ".command"],
        legacy_create_init = 0,
        main = _MAIN,
        precompile = "disabled",
        deps = [testgen],
        **kwargs
    )

def testgen_manifest(name, srcs, testgen, config = None, shards = None, args = [], **kwargs):
    """Builds `NAME.json` with `testgen emit-manifest`, for jobs that run pytest outside Bazel. It is test-only.

    Args:
      name: The name of the target.
      srcs: As for `testgen_lint_test`, together with the file of durations.
      testgen: The `pytest-testgen` package.
      config: testgen's or pytest's configuration file. The command runs in its folder.
      shards: How many shards, if not as configured.
      args: More arguments for `testgen emit-manifest`. Each is one word.
      **kwargs: Common attributes, such as `visibility`.
    """
    words = ["emit-manifest"] + (["--shards", str(shards)] if shards else []) + args
    _command(name = name + ".command", testonly = True, srcs = srcs, config = config, words = words)
    py_binary(
        name = name + ".tool",
        testonly = True,
        srcs = [_MAIN],
        legacy_create_init = 0,
        main = _MAIN,
        precompile = "disabled",
        deps = [testgen],
    )
    _manifest(name = name, testonly = True, command = name + ".command", tool = name + ".tool", **kwargs)

def _command_impl(ctx):
    closures = [target[DefaultInfo].default_runfiles.files for target in ctx.attr.srcs]
    closures += [target[PyInfo].transitive_sources for target in ctx.attr.srcs if PyInfo in target]

    # Analysis never reads third-party packages, and they can be gigabytes.
    everything = depset(ctx.files.srcs + ctx.files.config, transitive = closures).to_list()
    files = [file for file in everything if file.owner.repo_name == ctx.label.repo_name]
    out = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(out, json.encode({
        "config": ctx.file.config.short_path if ctx.file.config else "",
        "files": {file.short_path: file.path for file in files},
        "words": ctx.attr.words,
    }))
    return [DefaultInfo(files = depset([out]), runfiles = ctx.runfiles(files))]

_command = rule(
    implementation = _command_impl,
    attrs = {
        "config": attr.label(allow_single_file = True),
        "srcs": attr.label_list(allow_files = True),
        "words": attr.string_list(),
    },
)

def _manifest_impl(ctx):
    out = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.run(
        executable = ctx.executable.tool,
        arguments = [ctx.file.command.path, out.path],
        inputs = depset([ctx.file.command], transitive = [ctx.attr.command[DefaultInfo].default_runfiles.files]),
        outputs = [out],
        mnemonic = "TestgenManifest",
        progress_message = "Planning shards for %{label}",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([out]))]

_manifest = rule(
    implementation = _manifest_impl,
    attrs = {
        "command": attr.label(allow_single_file = True),
        "tool": attr.label(cfg = "exec", executable = True),
    },
)
