import json

import pytest

from testgen.cli.main import main

FILES = {
    "lib.py": "LIMIT = 1\nclass Box:\n    def size(self):\n        return LIMIT\ndef apart():\n    pass\n",
    "conftest.py": "import lib, pytest\n@pytest.fixture\ndef box():\n    return lib.Box()\n",
    "test_it.py": "def test_size(box):\n    assert box.size(), open('a & [b].txt')\n",
    "a & [b].txt": "data",
}


@pytest.fixture
def graph(repo, monkeypatch, capsys):
    monkeypatch.chdir(repo.write(FILES).root)

    def run(*arguments, status=0):
        assert main(["graph", *arguments]) == status
        return capsys.readouterr()[bool(status)]

    return run


def test_json(graph):
    document = json.loads(graph())
    nodes = {node["id"]: node for node in document["nodes"]}
    assert document["version"] == 1
    assert nodes["lib.py::Box::size"] == {"id": "lib.py::Box::size", "kind": "method", "path": "lib.py", "line": 3}
    assert {name: node["kind"] for name, node in nodes.items() if node["kind"] != "group"} == {
        "a & [b].txt": "data",
        "conftest.py": "conftest",
        "conftest.py::box": "fixture",
        "lib.py": "module",
        "lib.py::Box": "class",
        "lib.py::Box::size": "method",
        "lib.py::LIMIT": "constant",
        "lib.py::apart": "function",
        "test_it.py": "module",
        "test_it.py::test_size": "test",
    }
    assert {"source": "test_it.py::test_size", "target": "conftest.py::box", "kind": "requests"} in document["edges"]
    assert {edge[end] for edge in document["edges"] for end in ("source", "target")} <= nodes.keys()


def test_the_output_does_not_depend_on_the_hash_seed_or_the_cache(repo, graph):
    assert graph() == repo.testgen("graph", "--no-cache", env={"PYTHONHASHSEED": "7"}).stdout


def test_dot_around_a_file(graph):
    assert graph("--format", "dot", "--around", "a & [b].txt", "--depth", "1").splitlines()[2:] == [
        '  "a &amp; [b].txt" [shape=note];',
        '  "test_it.py::test_size" [shape=box];',
        '  "test_it.py::test_size" -> "a &amp; [b].txt" [label="reads"];',
        "}",
    ]


def test_mermaid_keeps_names_as_text(graph):
    assert graph("--format", "mermaid", "--around", "a & [b].txt", "--depth", "1").splitlines() == [
        "flowchart LR",
        '  n0["a #38; #91;b#93;.txt"]',
        '  n1["test_it.py::test_size"]',
        "  n1 -->|reads| n0",
    ]


def test_around_a_bare_name(graph):
    nodes = json.loads(graph("--around", "LIMIT", "--depth", "1"))["nodes"]
    assert [node["id"] for node in nodes] == ["lib.py", "lib.py::Box::size", "lib.py::LIMIT"]
    assert "did you mean 'lib.py::apart'" in graph("--around", "lib.py::apar", status=2)
