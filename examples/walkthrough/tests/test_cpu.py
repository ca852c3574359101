from vectors import cpu


def test_dot():
    assert cpu.dot([1, 2], [3, 4]) == 11


def test_norm():
    assert cpu.norm([3, 4]) == 5


def test_scale():
    assert cpu.scale([1, 2], 2) == [2, 4]


def test_scale_by_zero():
    assert cpu.scale([1, 2], 0) == [0, 0]
