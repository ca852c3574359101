import board
import pytest

pytestmark = pytest.mark.board


@pytest.mark.parametrize(("numbers", "total"), [((1, 2), 3), ((), 0)], ids=["two numbers", "none"])
def test_add(numbers, total):
    assert board.request("add", *numbers) == str(total)


def test_sort():
    """Hangs the board. The runner kills the test, reboots the board, and reruns it."""
    assert board.request("sort", 3, 1, 2) == "1 2 3"


def test_ping():
    assert board.request("ping") == "ok"
