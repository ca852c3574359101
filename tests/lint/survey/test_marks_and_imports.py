import pytest

SKIP = "import pytest\npytestmark = pytest.mark.skip\n"
PASSING = "def test_a(): pass\n"
FORKED = """
    @pytest.mark.forked
    @needs_cuda
    def test_a():
        torch.ones(1).cuda()
"""


@pytest.mark.parametrize(
    ("files", "is_ignored"),
    [
        ({"a/conftest.py": SKIP}, True),
        ({"a/__init__.py": SKIP}, True),
        ({"a/test_a.py": SKIP.replace("pytestmark", "pytestmarks") + PASSING}, True),
        ({"a/conftest.py": SKIP, "a/test_a.py": f"from conftest import pytestmark\n{PASSING}"}, False),
        ({"a/conftest.py": f"{SKIP}def pytest_itemcollected(item): item.add_marker(pytestmark)"}, False),
    ],
)
def test_pytestmark_where_pytest_ignores_it(project, files, is_ignored):
    assert bool(project.write({"a/test_a.py": PASSING, **files}).found("--select", "ineffective-mark")) == is_ignored
    assert ("1 passed" in project.repo.pytest(env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}).stdout) == is_ignored


@pytest.mark.parametrize(
    ("condition", "is_string"),
    [
        ("not torch.cuda.is_available() or torch.version.hip", True),
        ("size > 1 and os.environ.get('CI')", True),
        ("ON_CI", True),
        ("size > 1, 'too big for us'", True),
        ("os.getenv('CI') and size > 1", False),
        ("os.getenv('CI') == 'true'", False),
        ("not torch.version.hip", False),
        ("bool(ON_CI)", False),
        ("'sys.platform == \"win32\"'", False),
    ],
)
def test_string_conditions(project, condition, is_string):
    project.write({"flags.py": "from os import getenv\nON_CI = getenv('CI')\nsize = 1"})
    project.module(f"import os\nfrom flags import ON_CI, size\n@pytest.mark.skipif({condition}, reason='')\n{PASSING}")
    assert bool(project.found("--select", "string-skip-condition")) == is_string


@pytest.mark.parametrize(
    ("source", "leaks"),
    [
        ("torch.set_default_device('cuda')", True),
        ("if torch.cuda.is_available():\n    torch.set_default_tensor_type(torch.cuda.FloatTensor)", True),
        ("def prepare():\n    os.environ.setdefault('HIP_VISIBLE_DEVICES', '0')\nprepare()", True),
        ("import utils_for_tests", True),
        ("torch.set_default_device('cpu')", False),
        ("torch.set_default_tensor_type(torch.DoubleTensor)", False),
        ("torch.set_default_device('cuda')\ntorch.set_default_device(None)", False),
        ("if __name__ == '__main__':\n    torch.set_default_device('cuda')", False),
        ("def setup_module():\n    torch.set_default_device('cuda')", False),
    ],
)
def test_an_import_that_sets_devices(project, source, leaks):
    project.write({"test_b.py": PASSING, "utils_for_tests.py": "import jax\njax.config.update('jax_platforms', 'cpu')"})
    project.module(f"import os\n{source}\n{PASSING}")
    assert bool(project.found("--select", "import-sets-devices")) == leaks


@pytest.mark.parametrize(("conftest", "leaks"), [("conftest.py", False), ("a/conftest.py", True)])
def test_a_conftest_sets_devices_for_more_than_its_folder(project, conftest, leaks):
    setting = "import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '0'"
    project.write({conftest: setting, "a/test_a.py": PASSING, "b/test_b.py": PASSING})
    assert bool(project.found("--select", "import-sets-devices")) == leaks


@pytest.mark.parametrize(
    ("product", "test", "is_reported"),
    [
        ("NEW = is_new()", FORKED, True),
        ("NEW = is_new()", FORKED.replace("@pytest.mark.forked", ""), False),
        ("NEW = is_new()", FORKED.replace(".cuda()", ""), True),
        ("NEW = is_new()", FORKED.replace("@needs_cuda", "").replace(".cuda()", ""), False),
        ("", FORKED, False),
        ("def needs(new_cuda=False):\n    return new_cuda and is_new()\nMARK = needs()", FORKED, False),
        ("NEW = torch.cuda.is_available()", FORKED, False),
    ],
)
def test_cuda_before_a_fork(project, product, test, is_reported):
    probe = "def is_new():\n    if not torch.cuda.is_available():\n        return False\n"
    probe += "    return torch.cuda.get_device_capability() >= (9, 0)\n"
    project.write({"lib/__init__.py": "from . import cards", "lib/cards.py": f"import torch\n{probe}{product}"})
    project.write({"test_b.py": f"import lib\n{PASSING}"}).module(test)
    assert project.found("--select", "cuda-before-fork") == ["cuda-before-fork lib/cards.py"] * is_reported
