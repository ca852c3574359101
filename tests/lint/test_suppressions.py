import pytest

USE = "torch.ones(1).cuda()"
IGNORE = "# testgen: ignore[unmarked-gpu-test] on purpose"
NEIGHBOUR = f"\n\ndef test_neighbour():\n    {USE}\n"
PLACES = {
    "def": f"def test_a():  {IGNORE}\n    {USE}",
    "above": f"{IGNORE}\n@pytest.mark.filterwarnings('error')\ndef test_a():\n    {USE}",
    "decorator": f"@pytest.mark.filterwarnings(\n    'error',  {IGNORE}\n)\ndef test_a():\n    {USE}",
    "signature": f"def test_a(\n    tmp_path,\n):  {IGNORE}\n    {USE}",
    "use": f"def test_a():\n    {USE}  {IGNORE}",
    "end-of-body": f"def test_a():\n    {USE}\n    {IGNORE}",
    "class": f"class TestA:  {IGNORE}\n    def test_a(self):\n        {USE}\n    def test_b(self):\n        {USE}",
    "base-class": f"class Base:\n    def test_a(self):  {IGNORE}\n        {USE}\nclass TestA(Base):\n    pass",
    "helper": f"def helper():\n    {USE}  {IGNORE}\ndef test_a():\n    helper()",
    "loosely-typed": f"def test_a():  # noqa #TestGen:Ignore [ Unmarked_GPU_Test ]\n    {USE}",
}


@pytest.mark.parametrize("source", PLACES.values(), ids=PLACES)
def test_a_comment_covers_its_test_and_no_other(project, source):
    assert project.module(source + NEIGHBOUR).found() == ["unmarked-gpu-test test_neighbour"]


def test_a_comment_for_the_whole_file(project):
    assert project.module(f"# testgen: ignore-file[unmarked-gpu-test] a GPU job's own{NEIGHBOUR}").found() == []


def test_a_comment_in_a_string_is_text(project):
    assert project.module(f'def test_a():\n    """{IGNORE}"""\n    {USE}').found() == ["unmarked-gpu-test test_a"]


def test_comments_that_do_nothing_are_reported(project):
    project.module(f"""
        def test_a():  # testgen: ignore[unmarked-gpu-test, shadowed-test]
            {USE}
        def test_b(): pass  # testgen: ignore[unmarked-test]
        def test_c(): pass  # testgen: ignore
    """)
    assert [(f["line"], f["column"], f["message"]) for f in project.report()["findings"]] == [
        (6, 16, "this comment hides no shadowed-test finding"),
        (8, 21, "there is no rule 'unmarked-test'; did you mean 'unmarked-gpu-test'?"),
        (9, 21, "the comment 'ignore' is not understood"),
    ]


def test_a_comment_is_not_unused_where_its_finding_is_out_of_sight(project):
    project.module(f"""
        @needs_cuda
        def test_a():  # testgen: ignore[gpu-test-never-runs] run by hand
            {USE}
        def test_b():  {IGNORE}
            {USE}
    """)
    assert project.found() == []
    assert project.found("--ignore", "unmarked-gpu-test") == []
    assert project.found("test_a.py::test_a", "--gpu-select", "gpu") == []
