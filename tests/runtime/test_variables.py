import hashlib

import pytest

from planned_project import collected, lean_pytest, plain_tests
from testgen.runtime.variables import CI_VARIABLES, ShardVariables, shard_from_variables

OWN = ShardVariables("NUM_SHARDS", "SHARD_INDEX", 0)


@pytest.fixture
def read(monkeypatch):
    def read(variables, *values):
        for name, value in zip(variables, values, strict=False):
            monkeypatch.setenv(name, value)
        return shard_from_variables(variables)

    return read


def test_each_service_has_its_base(read):
    assert read(CI_VARIABLES["gitlab"], "3", "3") == (2, 3)
    assert read(CI_VARIABLES["circleci"], "3", "0") == (0, 3)
    assert read(CI_VARIABLES["buildkite"], "3", "2") == (2, 3)


@pytest.mark.parametrize(("name", "shard"), [("test 2/2", (1, 2)), ("test: [jax, 3.12]", None)])
def test_a_job_of_a_gitlab_matrix_is_no_shard(read, monkeypatch, name, shard):
    monkeypatch.setenv("CI_JOB_NAME", name)
    assert read(CI_VARIABLES["gitlab"], "2", "2") == shard


def test_a_job_that_is_not_parallel(read):
    assert read(CI_VARIABLES["gitlab"], "1", "") is None
    assert read(OWN, "", "") is None


@pytest.mark.parametrize(
    ("total", "index", "message"),
    [
        ("2", "", "NUM_SHARDS is set but SHARD_INDEX is not"),
        ("", "0", "SHARD_INDEX is set but NUM_SHARDS is not"),
        ("2", "2", "SHARD_INDEX must be from 0 to 1"),
        ("0", "0", "NUM_SHARDS must be a whole number above 0"),
        ("2", "one", "not 'one'"),
    ],
)
def test_bad_variables(read, total, index, message):
    with pytest.raises(pytest.UsageError, match=message):
        read(OWN, total, index)


def test_configured_variables_act_only_in_ci(repo):
    config = "[sharding]\nmethod = 'md5'\ncount-variable = 'NUM_SHARDS'\nindex-variable = 'SHARD_INDEX'\n"
    repo.write({"testgen.toml": config, "test_a.py": plain_tests(12)})
    env = {"NUM_SHARDS": "3", "SHARD_INDEX": "1"}
    everything = collected(repo, env=env)
    assert len(everything) == 12
    own = [node_id for node_id in everything if int(hashlib.md5(node_id.encode()).hexdigest(), 16) % 3 == 1]
    assert collected(repo, env={**env, "CI": "true"}) == own
    assert lean_pytest(repo, env={"CI": "true", "NUM_SHARDS": "3"}).returncode == pytest.ExitCode.USAGE_ERROR


def test_a_services_variables_act_only_on_request(repo):
    repo.write({"test_a.py": plain_tests(12)})
    env = {"CI": "true", "CI_NODE_TOTAL": "2", "CI_NODE_INDEX": "2"}
    assert len(collected(repo, env=env)) == 12
    assert "shard 1 of 2" in lean_pytest(repo, "--testgen-ci=gitlab", env=env).stdout
