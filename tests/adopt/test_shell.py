import json
import shutil
import sys

import pytest

from testgen.adopt.jobs import UNKNOWN, Checkout, Origin
from testgen.adopt.shell.commands import Shell

SCRIPTS = {
    "quotes": """pytest -m "not gpu" -k 'a or b' a\\ b "" x"y"'z' \\\n  last # comment""",
    "splitting": """A="a  b"; pytest $A "$A" x${A}y "$A $A" """,
    "defaults": """E=; S=s; pytest "${NO:-not gpu}" ${NO:-a b} "${E-x}" ${E:-y} ${S:+-k "$S t"} ${NO:+z} ${N:=n} $N""",
    "first item only": """DIRS=("a" "b"); for d in ${DIRS}; do pytest tests/$d; done""",
    "arrays": """A=(a "b c"); A+=(d); E=(); pytest "${A[@]}" ${A[1]} "${A[*]}" ${#A[@]} "${E[@]}" """,
    "functions": """
        run() { local name=$1; shift; NAME=$name pytest "$@" "${@:2}" $#; return; pytest never; }
        name=outer; run first a "b c"; pytest $name
    """,
    "conditions": """
        M=gpu
        if [ "$M" = cpu ]; then pytest 1; elif [[ $M == g* && ! -z $M ]]; then pytest 2; else pytest 3; fi
        [ -z "${NO:-}" -o "$M" = x ] && pytest 4 || pytest_never
        test "$M" != gpu && pytest 5
        case $M in cpu|tpu) pytest 6;; g*) pytest 7;; *) pytest 8;; esac
    """,
    "loops": """
        for x in a b c d; do [ $x = a ] && continue; [ $x = c ] && break; pytest $x; done
        set -- p q; while [ $# -gt 0 ]; do pytest $1; shift; done
    """,
    "braces and trimming": """F=dir/sub/test_a.py; pytest t/{a,b}.py ${F%.py} ${F##*/} ${F#*/} ${F%%/*}""",
    "folders": """(cd sub && pytest 1); pushd sub; pytest 2; popd; pytest 3; cd "$(dirname "$0")/sub"; pytest 4""",
    "variables": "NAME=a; pytest; export NAME; pytest; NAME=b pytest; env NAME=c pytest; unset NAME; pytest",
    "scripts": "NAME=a; bash sub/child.sh x; source sub/child.sh; pytest $SET; sh -c 'pytest c'; exit; pytest 1",
    "exports": """
        set -a; NAME=a; set +a; pytest; unset NAME; declare -x NAME=b; pytest; export "NAME=c"; pytest
        env -u NAME pytest; export -n NAME; pytest
    """,
    "output": """
        A=$(echo a | cat); pytest $A $(printf '%s-x ' b c) $(basename sub/child.sh .sh) ${A^^}
        echo | { A=b; }; pytest $A; cd sub; cd -; source sub/child.sh y; pytest $#
    """,
    "wrappers": "echo pytest; command -v pytest; nice pytest a 2>&1 | cat; pytest > /dev/null b; eval 'pytest c'",
}
RECORDER = """\
#!/bin/sh
exec "{python}" -S -c 'import json, os, sys
print(json.dumps([sys.argv[1:], os.getcwd(), os.environ.get("NAME")]), file=open(os.environ["LOG"], "a"))' "$@"
"""


def follow(repo, text):
    shell = Shell(Checkout(repo.root))
    shell.run([(Origin("ci"), text)], {})
    return shell.calls


def assert_calls_are_real(repo, files, command):
    repo.write({**files, "bin/pytest": RECORDER.format(python=sys.executable)})
    (repo.root / "bin/pytest").chmod(0o755)
    script = f'unset NAME MAKEFLAGS; PATH="$PWD/bin:$PATH"; {command}'
    repo.run("bash", "-c", script, env={"LOG": str(repo.root / "log")})
    real = [json.loads(line) for line in (repo.root / "log").read_text().splitlines()]
    assert [[list(call.arguments), call.cwd, dict(call.env).get("NAME")] for call in follow(repo, command)] == real


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_calls_are_those_that_bash_makes(repo, script):
    child = 'SET=1\npytest child "${NAME:-unset}" "$@"\n'
    assert_calls_are_real(repo, {"ci.sh": script, "sub/child.sh": child}, "bash ci.sh")


MAKEFILE = """\
include sub/settings.mk
FLAGS ?= -q
FLAGS += $(LATE)
EARLY := $(LATE)early
LATE = late  # a comment
LIST = a \\
       b
ifeq ($(MODE),gpu)
  MARK = gpu
else ifdef MODE
  MARK = other
else
  MARK = "not gpu"
endif
define twice
pytest $(1) 1
@pytest $(1) 2
endef

.PHONY: test unit
test: unit part-x unit
\t@pytest $(FLAGS) $(EARLY) -m $(MARK) \\
\t  $(addprefix t/,$(LIST))
\tcd sub
# Each line has a shell of its own.
\t-for d in $(LIST); do pytest $$d; done
unit: export NAME = $@
unit: ; pytest ${FROM_INCLUDE} $(if $(MODE),yes,no) $(UNSET)
part-%:
\tpytest $* $@
nested:
\t$(call twice,c)
\t$(MAKE) -C sub inner
"""


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(
    "command",
    [
        "make",
        "MODE=gpu FLAGS=-v make -j 1 test",
        "make unit MODE=x FLAGS=-x test",
        "make nested NAME=n MODE=m",
        "make -C sub",
        "make -C sub -f any.mk other",
    ],
)
def test_calls_are_those_that_make_makes(repo, command):
    inner = ".ONESHELL:\nMODE = own\ninner:\n\tcd ..\n\tpytest $(MODE)\n"
    files = {"Makefile": MAKEFILE, "sub/settings.mk": "FROM_INCLUDE = included", "sub/Makefile": inner}
    files["sub/any.mk"] = "any.mk: ;\n%: any.mk\n\tpytest $@\n"
    assert_calls_are_real(repo, files, command)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("if probe; then pytest a; else pytest b; fi", ["a", "b"]),
        ("probe || exit 1; probe && exit 0; pytest a", ["a"]),
        ("D=a; if probe; then D=b; fi; pytest $D", ["?"]),
        ("A=(a); probe && A+=(--reruns 3); pytest ${A[@]}", ["a"]),
        ("A=a; probe && A+=' --runslow'; pytest $A", ["a -?"]),
        ("probe && export D=a && pytest $D", ["a"]),
        ("pytest tests/$NEVER_SET $(choose)", ["tests/? ?"]),
        ("pytest a $(select)", ["a ?"]),
        ("list | while read -r f; do pytest $f; done; list | xargs pytest -v", ["?", "-v ?"]),
        (
            "uv run --with pytest python -m coverage run -m pytest a; pip install pytest; conda create -n x pytest",
            ["a"],
        ),
        ("ssh host 'cd x && pytest a'; find t -name '*.py' -exec pytest {} ';'", ["a", "t/?"]),
        ("find t u -print0 | xargs -0 -I{} pytest {}; echo a b | xargs pytest", ["t/? u/?", "a b"]),
        ("docker run -e NAME=1 image bash -lc 'pytest a'", ["a"]),
    ],
)
def test_both_ways_of_an_unknown_condition_are_taken(repo, script, expected):
    assert [" ".join(call.arguments).replace(UNKNOWN, "?") for call in follow(repo, script)] == expected


@pytest.mark.parametrize(
    ("script", "doubt"),
    [
        ("make -j $(nproc) check", "rule for this target was not found"),
        ("make loop", "refer to themselves"),
        ("$PYTEST tests", "known only when CI runs"),
        ("python -c 'import pytest; pytest.main()'", "what Python runs"),
        ("docker compose run tests", "image's own command"),
        ("nox -s unit", "what nox runs"),
        ("python run_tests.py", "starts pytest from Python"),
        ("python test_a.py", "as a script"),
        ("./run_tests.sh", "not found"),
        ("bash <<END\npytest a\nEND", "syntax"),
        ("f() { f; }; f", "past the limit"),
        ("while true; do A=${A:-}x; done", "past the limit"),
    ],
)
def test_what_is_not_followed_is_reported(repo, script, doubt):
    files = {"Makefile": "A = $(A)\nloop:\n\tpytest $(A)", "test_a.py": "def test_a(): ..."}
    repo.write({**files, "run_tests.py": "import pytest; pytest.main()"})
    (call,) = follow(repo, script)
    assert doubt in call.doubt


def test_building_is_not_testing(repo):
    repo.write({"Makefile": "test:\n\tcc test.c"})
    assert follow(repo, "make -j $(nproc); make test; ./install-latest.sh; cat > x <<END\npytest\nEND") == []


def test_a_mount_may_have_the_name_of_a_folder_above_the_checkout(repo):
    repo.write({"ci.sh": "pytest a"})
    (call,) = follow(repo, f"docker run -v $PWD:{repo.root.parent} -w {repo.root.parent} image bash ci.sh")
    assert (call.arguments, call.cwd) == (("a",), repo.root.as_posix())
