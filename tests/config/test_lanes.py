import pytest

from testgen.config.filters import filters_of
from testgen.config.settings import load_settings
from testgen.errors import UserError
from testgen.model import Device


@pytest.fixture
def load(repo):
    def load(text, **options):
        repo.write({"testgen.toml": text})
        return load_settings(repo.root, **options)

    return load


def test_a_matrix_makes_a_lane_for_each_combination(load):
    lanes = load("""
        [lanes.unit]
        matrix = { backend = ["jax", "torch"], count = [1, 2] }
        env = { BACKEND = "{backend}", COUNT = "{count}", TARGET = '{"kind": "x"}', SHELL = "${backend}" }
        gpus = "{count}"
        shards = "{count}"
        facts = { "has('{backend}')" = true }
    """).lanes
    assert [lane.name for lane in lanes] == ["unit-jax-1", "unit-jax-2", "unit-torch-1", "unit-torch-2"]
    world = lanes[3].steps[0].world
    assert dict(world.env) == {"BACKEND": "torch", "COUNT": "2", "TARGET": '{"kind": "x"}', "SHELL": "${backend}"}
    assert (world.devices, world.facts) == ((Device("gpu", 2),), (("has('torch')", True),))
    assert lanes[3].sharding.shards == 2


def test_a_name_can_place_the_matrix_value(load):
    assert [lane.name for lane in load('lanes."{os}-unit".matrix.os = ["a", "b"]').lanes] == ["a-unit", "b-unit"]


def test_steps_override_the_lanes_keys_and_merge_its_tables(load):
    (lane,) = load("""
        env = { PROJECT = "1" }
        [lanes.gpu]
        select = "gpu"
        gpus = 1
        env = { A = "1", B = "1" }
        facts = { lib.one = true }
        steps = [
          {},
          { name = "mac", select = "", env = { B = "2" }, devices = [{ kind = "MPS" }], facts = { "lib.two" = 2 } },
        ]
    """).lanes
    first, second = lane.steps
    assert (first.label, first.select, first.world.devices) == ("gpu/1", "gpu", (Device(),))
    assert (second.label, second.select, second.world.devices) == ("gpu/mac", "", (Device("metal"),))
    assert second.env == (("A", "1"), ("B", "2"))
    assert second.world.env == (("A", "1"), ("B", "2"), ("PROJECT", "1"))
    assert second.world.facts == (("lib.one", True), ("lib.two", 2))


def test_steps_can_be_a_table_by_name(load):
    (lane,) = load("lanes.a.steps = { fast = { select = 'fast' }, rest = {} }").lanes
    assert [(step.name, step.select) for step in lane.steps] == [("fast", "fast"), ("rest", "")]


def test_extends_copies_a_lane_or_one_lane_of_a_matrix(load):
    settings = load("""
        [lanes.nightly]
        extends = "unit"
        gating = false
        when-changed = "src/**"
        [lanes.unit]
        matrix = { backend = ["jax", "torch"] }
        env = { BACKEND = "{backend}" }
        shards = 3
        [lanes.phone]
        extends = "unit-jax"
        shard-seconds = 60
        devices = [{ kind = "opencl", remote = true }, { kind = "cuda", count = 2, capability = 7.5 }]
    """)
    nightly, phone = settings.lane("nightly-torch"), settings.lane("phone")
    assert (nightly.gating, nightly.when_changed, nightly.sharding.shards) == (False, ("src/**",), 3)
    assert phone.steps[0].env == (("BACKEND", "jax"),)
    assert phone.steps[0].world.devices == (Device("opencl", remote=True), Device("cuda", 2, "7.5"))


def test_the_command_lines_variables_win(load):
    (lane,) = load("lanes.a.env.X = 'lane'", env={"X": "given"}).lanes
    assert lane.steps[0].world.env == (("X", "given"),)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("selct = 'a'", "lanes.a: unknown key 'selct'; did you mean 'select'"),
        ("select = 'a or'", "select: 'a or' is not a valid expression"),
        ("select = 'a'\nargs = ['-m', 'b']", "both select and -m"),
        ("gpus = 1\ndevices = [{}]", "both gpus and devices"),
        ("gpus = -1", "must not be negative"),
        ("devices = [{ capability = 'sm_75' }]", "capability must be a version"),
        ("facts.platform = 'mac'", "platform must be one of"),
        ("facts.python = 3.10", "in quotes"),
        ("facts.missing-packages = 'jax'", "must be a list"),
        ("paths = ['']", "empty path"),
        ("extends = 'a'", "circle: a -> a"),
        ("extends = 'b'", "there is no lane 'b'"),
        ("matrix.x = []", "makes 0 lanes"),
        ("matrix.x = [1, '1']", "twice"),
        ("steps = [{ shards = 2 }]", "lanes.a.steps.1: unknown key 'shards'"),
        ("steps = [{ name = 'x' }, { name = 'x' }]", "two steps named 'x'"),
        ("steps = [{ name = 'x/y' }]", "must not be empty or hold a '/'"),
        ("steps = 'all'", "expected a list"),
    ],
)
def test_a_mistake_is_named(load, keys, message):
    with pytest.raises(UserError, match=message):
        load(f"[lanes.a]\n{keys}")


@pytest.mark.parametrize("key", ["paths", "ignore"])
def test_a_path_that_matches_nothing_is_an_error(repo, load, key):
    repo.write({"tests/unit/test_a.py": ""})
    settings = load(f"lanes.a.{key} = ['tests/unti']")
    with pytest.raises(UserError, match=f"lanes.a.{key}: 'tests/unti' matches nothing; did you mean 'tests/unit'"):
        filters_of(settings, settings.lanes[0].steps[0])


def test_paths_are_normalised_and_globs_expanded(repo, load):
    repo.write({"tests/a/test_a.py": "", "tests/b/test_1.py": "", "tests/b/test_2.py": ""})
    settings = load(r"lanes.a.paths = ['.\tests\a\', 'tests/b/test_*.py']")
    paths = filters_of(settings, settings.lanes[0].steps[0]).paths
    assert paths == ("tests/a", "tests/b/test_1.py", "tests/b/test_2.py")
