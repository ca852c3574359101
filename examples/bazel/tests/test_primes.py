import pytest
from vectors.primes import primes_below


@pytest.mark.parametrize(
    ("limit", "count"), [(100, 25), (10_000, 1229), (100_000, 9592), (150_000, 13848), (200_000, 17984)]
)
def test_count(limit, count):
    assert len(primes_below(limit)) == count


def test_first():
    assert primes_below(12) == [2, 3, 5, 7, 11]
