"""One pytest file as a test for each lane."""

load("@rules_python//python:defs.bzl", "PyInfo", "py_library", "py_test")

_MAIN = Label(":pytest_main.py")

# Bazel hides these from tests, which would then use GPUs that were not given to the job.
_DEVICE_VARIABLES = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"]

def testgen_lane(select = "", keyword = "", only = [], ignore = [], args = [], plan = {}, devices = {}, unwanted = [], needs_digest = "", **kwargs):
    """Describes one of the targets of a `testgen_test`.

    A name is what follows `file.py::` in a node id: a class, a test or a case.

    Args:
      select: pytest's `-m` expression.
      keyword: pytest's `-k` expression.
      only: The names to run. Empty means the whole file.
      ignore: The names to leave out.
      args: More arguments for pytest. Each is one word, and is not expanded.
      plan: The shard of each name, where "" is the rest of the file. It holds for this `shard_count` alone.
      devices: The count of each kind of GPU, as in `{"cuda": 2}`. The target fails on a machine without them.
      unwanted: The cases to leave out by their need, while `needs_digest` holds.
      needs_digest: Of the target's files in this repository, when `testgen emit-build` found those needs.
      **kwargs: Attributes of this lane's `py_test`, such as `tags`, `env`, `exec_properties` and `shard_count`.

    Returns:
      A value for the `lanes` of `testgen_test`.
    """
    args = args + (["-m", select] if select else []) + (["-k", keyword] if keyword else [])
    return struct(args = args, attributes = kwargs, devices = devices, ignore = ignore, needs_digest = needs_digest, only = only, plan = plan, unwanted = unwanted)

# A macro cannot read the file, so until `testgen emit-build` has told its cases apart, all are undecided.
_BOTH_LANES = {"cpu": testgen_lane(), "gpu": testgen_lane(tags = ["gpu"])}

def testgen_test(name, src, deps = [], data = [], imports = [], config = None, lanes = _BOTH_LANES, keep_together = [], **kwargs):
    """Runs a pytest file.

    It makes the test `NAME-LANE` for each lane, the suite `NAME` of them, and the library `NAME.lib`.

    Args:
      name: The name of the suite.
      src: The test file.
      deps: What it imports, its conftest files, its plugins and pytest.
      data: The files that it reads.
      imports: As in `py_library`, where other files import this one.
      config: pytest's configuration file, whose folder is the rootdir and the working folder.
      lanes: A `testgen_lane` by name, or by `lane/step`. The JUnit XML records it.
      keep_together: Groups that stay in one shard. Each is a list of prefixes of names.
      **kwargs: Attributes of every `py_test`. A lane adds to the lists and dictionaries, and replaces the others.
        `args` are as in `testgen_lane`.
    """
    if not lanes:
        fail("%s has no lanes, so nothing would run %s" % (name, src))
    py_library(
        name = name + ".lib",
        testonly = True,
        srcs = [src],
        data = data + ([config] if config else []),
        imports = imports,
        precompile = "disabled",
        visibility = kwargs.get("visibility", ["//:__subpackages__"]),
        deps = deps,
    )
    for key, lane in lanes.items():
        target = _target_name(name, key)
        attributes = _combined(kwargs, lane.attributes)
        _job(
            name = target + ".job",
            testonly = True,
            src = src,
            config = config,
            library = name + ".lib" if lane.unwanted else None,
            job = json.encode({
                "args": attributes.pop("args", []) + lane.args,
                "devices": lane.devices,
                "ignore": lane.ignore,
                "keep_together": keep_together,
                "lane": key,
                "needs_digest": lane.needs_digest,
                "only": lane.only,
                "plan": lane.plan,
                "shards": attributes.get("shard_count", 1),
                "unwanted": lane.unwanted,
            }),
        )
        py_test(
            name = target,
            srcs = [_MAIN],
            data = data + [target + ".job"],
            legacy_create_init = 0,
            main = _MAIN,
            precompile = "disabled",
            deps = [name + ".lib"],
            **_combined(attributes, {
                "env": {"TESTGEN_BAZEL_JOB": "$(rootpath :%s.job)" % target},
                "env_inherit": _DEVICE_VARIABLES if "gpu" in attributes.get("tags", []) else [],
            })
        )
    native.test_suite(
        name = name,
        # A suite's own tags filter its tests. It is manual only so that `//...` does not run manual ones through it.
        tags = ["manual"],
        tests = [_target_name(name, key) for key in lanes],
        visibility = kwargs.get("visibility"),
    )

def _target_name(name, lane):
    """The dash keeps the GPU target of test_ops.py apart from the suite of test_ops_gpu.py."""
    return name + "-" + "".join(["-" if char in " $():/\\" else char for char in lane.elems()])

def _combined(shared, own):
    attributes = dict(shared)
    for key, value in own.items():
        if key in shared and type(value) == "list":
            value = shared[key] + value
        elif key in shared and type(value) == "dict":
            value = shared[key] | value
        attributes[key] = value
    return attributes

def _job_impl(ctx):
    out = ctx.actions.declare_file(ctx.label.name + ".json")
    files = {"config": ctx.file.config.short_path if ctx.file.config else "", "src": ctx.file.src.short_path}
    if ctx.attr.library:
        library = ctx.attr.library
        closure = depset(transitive = [library[PyInfo].transitive_sources, library[DefaultInfo].default_runfiles.files])
        own = [file for file in closure.to_list() if file.is_source and file.owner.repo_name == ctx.label.repo_name]
        files["inputs"] = [file.short_path for file in own]
    ctx.actions.write(out, json.encode(json.decode(ctx.attr.job) | files))
    return [DefaultInfo(files = depset([out]))]

# A file for each target, so that a change to one lane's plan reruns no other test.
_job = rule(
    implementation = _job_impl,
    attrs = {
        "config": attr.label(allow_single_file = True),
        "job": attr.string(),
        "library": attr.label(providers = [PyInfo]),
        "src": attr.label(allow_single_file = [".py"]),
    },
)
