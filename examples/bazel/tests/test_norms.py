import json
from pathlib import Path

from helpers import assert_close
from vectors.norms import length, normalised


def test_known_lengths():
    for vector, expected in json.loads((Path(__file__).parent / "data" / "lengths.json").read_text()):
        assert_close(length(vector), expected)


def test_normalised(vector):
    assert_close(normalised(vector), [0.6, 0.8])
