"""The report, opened from disk in real Chromium."""

import json
import shutil

import pytest

from testgen.cli.main import main

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")

HOSTILE = "</script><img src=x onerror=document.write(1)><!-- $data"
FILES = {
    "pytest.ini": "[pytest]\nmarkers = gpu\n",
    "testgen.toml": """
        [lanes.cpu]
        paths = ["tests"]
        select = "not gpu"
        shards = 2
        [lanes.gpu]
        paths = ["tests"]
        select = "gpu"
        gpus = 1
    """,
    "lib.py": "def scale(x):\n    return factor() * x\ndef factor():\n    return 2\n",
    "tests/test_a.py": """
        import pytest, torch, lib
        def test_unmarked():
            torch.zeros(1, device="cuda")
        @pytest.mark.gpu
        def test_idle():
            assert lib.scale(1)
        @pytest.mark.gpu
        @pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
        def test_busy():
            torch.zeros(1, device="cuda")
    """,
    "other/test_b.py": f"""
        import pytest
        @pytest.mark.parametrize("text", [{HOSTILE!r}])
        def test_forgotten(text):
            pass
    """,
    "times.json": json.dumps({"tests/test_a.py::test_idle": 30, "tests/test_a.py::test_busy": 10}),
}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_report(repo, browser, monkeypatch):
    monkeypatch.chdir(repo.root)
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url.endswith("/out.html") or problems.append(request.url))

    def open_report(files, *arguments):
        repo.write(files)
        assert main(["report", "-o", "out.html", *arguments]) == 0
        page.goto((repo.root / "out.html").as_uri())
        return page

    yield open_report
    page.close()
    assert problems == []


def test_every_section(open_report):
    page = open_report(FILES, "--durations", "times.json")

    finding = page.locator("#findings details").first
    assert "error[unmarked-gpu-test] test_unmarked needs" in finding.inner_text()
    assert "tests/test_a.py:3" in finding.locator("ul").inner_text()

    first = page.locator("#matrix-rows tr").first
    assert first.inner_text().startswith("other/test_b.py::test_forgotten runs nowhere")
    assert page.locator("#matrix-rows tr").count() == 4
    assert page.locator("#matrix-rows tr", has_text="test_busy").locator("div.note").inner_text() == "1 cuda"
    page.check("#matrix-nowhere")
    assert page.locator("#matrix-rows tr").count() == 1

    assert page.locator("#shards .row").count() == 3
    assert "gpu: 30.0 s of 40.0 s (75%)" in page.inner_text("#gpu")

    page.fill("#test-search", "IDLE")
    page.click("#test-list button")
    page.fill("#dependency-search", "factor")
    page.click("#dependency-list summary")
    route = page.locator("#dependency-list li").all_inner_texts()
    assert route == ["tests/test_a.py::test_idle", "→ lib.py::scale", "→ lib.py::factor"]


def test_users_text_stays_text(open_report):
    page = open_report(FILES)
    page.click("#matrix-rows button")
    assert HOSTILE in page.inner_text("tr.case")
    assert HOSTILE in page.inner_text("#findings")
    assert page.locator("img").count() == 0


def test_a_large_suite_builds_only_the_rows_that_are_shown(open_report):
    test = "@pytest.mark.parametrize('n', range(100))\ndef test_{}(n):\n    pass\n"
    page = open_report({"test_many.py": "import pytest\n" + "".join(map(test.format, range(500)))})
    assert "50,000 cases" in page.inner_text("#totals")
    assert page.locator("*").count() < 1000
    page.get_by_role("button", name="Show more (488 left)").first.click()
    assert page.locator("#matrix-rows tr.test").count() == 212
    page.fill("#matrix-search", "test_499")
    assert page.locator("#matrix-rows tr").all_inner_texts() == ["test_many.py::test_499\tnone\truns 100\truns 100"]
