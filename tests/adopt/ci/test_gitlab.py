import pytest

from proposals import calls
from testgen.model import Device


def test_gitlab(propose):
    lanes = propose({
        ".gitlab-ci.yml": """
            include: [{local: /ci/base.yml}, {template: Other.yml}]
            variables: {FOLDER: unit}
            unit:
              extends: .base
              parallel: {matrix: [{BACKEND: [jax, torch]}]}
            nightly:
              tags: [gpu]
              rules: [{if: '$CI_PIPELINE_SOURCE == "schedule"'}]
              variables: {FOLDER: slow}
              script: [cd tests, !reference [.base, script]]
        """,
        "ci/base.yml": ".base: {image: 'python:3.12', before_script: [cd tests], script: [pytest $FOLDER]}",
    })  # fmt: skip
    assert list(lanes) == ["unit-jax", "unit-torch", "nightly"]
    unit, nightly = lanes["unit-torch"].steps[0], lanes["nightly"].steps[0]
    assert (unit.paths, dict(unit.env)["BACKEND"], unit.world.facts) == (
        ("tests/unit",),
        "torch",
        (("python", "3.12"),),
    )
    assert (nightly.paths, nightly.world.devices, lanes["nightly"].gating) == (("tests/slow",), (Device(),), False)


@pytest.mark.parametrize(
    ("keys", "gating"),
    [
        ("""rules: [{if: '$CI_PIPELINE_SOURCE != "schedule"'}]""", True),
        ("""rules: [{if: $CI_COMMIT_TAG == null}]""", True),
        ("""rules: [{if: '$CI_MERGE_REQUEST_TARGET_BRANCH_NAME == "main"'}]""", True),
        ("""rules: [{if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH}]""", False),
        ("""rules: [{if: '$CI_COMMIT_REF_NAME =~ /^release/ || ($CI_COMMIT_TAG && $X)'}]""", False),
        ("""rules: [{if: $CI_MERGE_REQUEST_IID, when: never}, {if: $CI_COMMIT_BRANCH, when: manual}]""", False),
        ("""rules: [{changes: [docs/*], when: never}, {when: always}]""", True),
        ("""rules: [{if: '$CI_MERGE_REQUEST_LABELS =~ /gpu/'}]""", False),
        ("""rules: [{if: '$NIGHTLY == "1"'}]""", False),
        ("only: [main, tags]", False),
        ("only: {refs: [merge_requests], changes: [src/*]}", True),
        ("except: [branches, merge_requests]", False),
        ("when: manual", False),
    ],
)
def test_gating(propose, keys, gating):
    assert propose({".gitlab-ci.yml": f"job:\n  script: pytest\n  {keys}"})["job"].gating is gating


def test_rules_give_variables(propose):
    lanes = propose({".gitlab-ci.yml": """
        variables: {T: $BASE/slow, BASE: tests}
        workflow:
          rules:
            - if: $CI_MERGE_REQUEST_IID
            - if: $CI_PIPELINE_SOURCE == "schedule"
        job:
          rules:
            - {if: $CI_MERGE_REQUEST_IID, variables: {T: tests/unit}}
            - when: always
          script: pytest $T
    """})  # fmt: skip
    assert (calls(lanes), calls(lanes, gating=False)) == (["tests/unit"], ["tests/slow"])


def test_references_work_under_any_key(propose):
    (lane,) = propose({".gitlab-ci.yml": """
        .base: {tags: [gpu], variables: {T: tests/slow}, rules: [{if: $CI_COMMIT_TAG}]}
        job:
          tags: !reference [.base, tags]
          variables: !reference [.base, variables]
          rules: [!reference [.base, rules]]
          after_script: pytest ${T:-tests/unit}
          script: echo
    """}).values()  # fmt: skip
    assert (lane.gating, lane.steps[0].paths, lane.steps[0].world.devices) == (False, ("tests/slow",), (Device(),))


def test_each_parallel_job_has_its_index(propose):
    script = 'if [ "${CI_NODE_INDEX:-1}" = 1 ]; then pytest tests/unit; else pytest tests/slow; fi'
    assert calls(propose({".gitlab-ci.yml": f"job:\n  parallel: 3\n  script: {script}"})) == [
        "tests/slow",
        "tests/unit",
    ]


def test_child_pipelines_and_inputs(propose):
    lanes = propose({
        ".gitlab-ci.yml": """
            include: [{local: ci/part.yml, inputs: {dir: unit}}]
            child: {variables: {T: slow}, trigger: {include: ci/child.yml}}
        """,
        "ci/part.yml": "spec: {inputs: {dir: {default: x}}}\n---\npart:\n  script: pytest tests/$[[ inputs.dir ]]",
        "ci/child.yml": "variables: {T: unit}\ninner: {script: pytest tests/$T}",
    })  # fmt: skip
    assert (calls(lanes), propose.listed) == (["tests/slow", "tests/unit"], [])


def test_what_another_project_defines_is_listed(propose):
    lanes = propose({".gitlab-ci.yml": "include: [{project: a/b, file: c.yml}]\nunit-tests: {extends: .theirs}"})
    assert lanes["unit-tests"].steps[0].guess.startswith(".gitlab-ci.yml:2: ")
    assert propose.listed[1].startswith(".gitlab-ci.yml:1: this include is not in the repository")
