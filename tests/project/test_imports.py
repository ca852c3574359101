import pytest

from testgen.config.settings import load_settings
from testgen.project.files import Files
from testgen.project.imports import Imports


def imports_of(repo, files):
    return Imports(load_settings(repo.write(files).root), Files(repo.root))


@pytest.mark.parametrize(
    ("root", "files"),
    [
        ("src", {}),
        ("python", {}),
        ("bindings", {}),
        ("a/b", {"testgen.toml": "source-roots = ['a\\b']"}),
        ("a/b", {"pytest.ini": "[pytest]\npythonpath = a/b"}),
        ("a/b", {"pyproject.toml": "[tool.setuptools.packages.find]\nwhere = ['a/b']"}),
        ("a/b", {"pyproject.toml": "[tool.setuptools]\npackage-dir = { '' = 'a/b' }"}),
        ("a/b", {"pyproject.toml": "[tool.poetry]\npackages = [{ include = 'product', from = 'a/b' }]"}),
        ("a/b", {"pyproject.toml": "[tool.hatch.build.targets.wheel]\npackages = ['a/b/product']"}),
        ("a/b", {"setup.cfg": "[options]\npackage_dir =\n  = a/b"}),
    ],
)
def test_a_package_is_found_under_its_root(repo, root, files):
    imports = imports_of(repo, {**files, f"{root}/product/__init__.py": "", f"{root}/product/part.py": ""})

    assert imports.locate("product.part", "tests/test_a.py") == f"{root}/product/part.py"
    assert imports.name_of(f"{root}/product/part.py") == "product.part"


def test_a_built_copy_or_a_data_folder_is_not_the_package(repo):
    imports = imports_of(repo, {"build/product/__init__.py": "", "torch/weights.bin": ""})
    assert [imports.locate(name, "tests/test_a.py") for name in ("product", "torch")] == [None, None]


def test_the_project_s_own_entry_points_are_plugins(repo):
    assert imports_of(repo, {"pyproject.toml": "[project.entry-points.pytest11]\nmine = 'a.b'"}).plugins == ["a.b"]


def test_installed_distributions_are_third_parties_to_each_other(repo):
    repo.write(
        {
            **{f"{name}/__init__.py": "" for name in ("one", "one_extras", "two", "tests")},
            "one-1.0.dist-info/RECORD": "one/__init__.py,,\none_extras/__init__.py,,\n",
            "two-1.0.dist-info/RECORD": "two/__init__.py,,\n",
        }
    )
    settings = load_settings(repo.root)
    imports = Imports(settings, Files(settings.rootdir))
    assert imports.locate_own("two", "one/__init__.py") is None
    assert (
        imports.locate("two", "one/__init__.py") == imports.locate_own("two", "tests/__init__.py") == "two/__init__.py"
    )
    assert imports.locate_own("one_extras", "one/__init__.py") == "one_extras/__init__.py"


def test_a_rootdir_that_is_an_installed_package_has_one_path_for_each_module(repo):
    repo.write(
        {
            **dict.fromkeys(["one/__init__.py", "one/part.py", "one/pytest.ini", "two/__init__.py", "two/part.py"], ""),
            **{f"{name}-1.0.dist-info/RECORD": f"{name}/__init__.py,,\n" for name in ("one", "two")},
        }
    )
    settings = load_settings(repo.root / "one")
    imports = Imports(settings, Files(settings.rootdir))
    locations = {name: imports.locate(name, "part.py") for name in ("one", "one.part", "two.part")}
    assert locations == {"one": "__init__.py", "one.part": "part.py", "two.part": "../two/part.py"}
    assert [imports.name_of(location) for location in locations.values()] == list(locations)
    assert imports.locate_own("two", "part.py") is None
