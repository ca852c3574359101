import pytest

from testgen.adopt.agreement import check
from testgen.adopt.decisions import decisions
from testgen.adopt.proposal import propose_lanes
from testgen.adopt.rendering import configuration
from testgen.adopt.survey import survey
from testgen.config.settings import load_settings

TESTS = {
    "pytest.ini": "",
    "tests/unit/test_a.py": "import os, sys; os.getenv('BACKEND'), os.getenv('MODE'), sys.platform, sys.version_info",
    "tests/slow/test_b.py": "",
    "data/x.csv": "",
}


@pytest.fixture
def propose(repo):
    """Gives the lanes as the loader reads them back. Every proposal must agree with the files that it came from."""

    def propose(files):
        repo.write({**TESTS, **files})
        seen = survey(load_settings(repo.root))
        propose.listed = [item for decision in decisions(seen) for item in decision.items]
        propose.text = configuration(propose_lanes(seen), decisions(seen))
        (repo.root / "testgen.toml").write_text(propose.text, "utf-8")
        settings = load_settings(repo.root)
        assert check(settings, seen).faults == []
        return {lane.name: lane for lane in settings.lanes}

    return propose
