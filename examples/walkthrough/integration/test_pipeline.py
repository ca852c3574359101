from vectors import cpu


def test_unit_length():
    assert cpu.norm(cpu.scale([0, 4], 0.25)) == 1
