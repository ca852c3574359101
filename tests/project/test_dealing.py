import random

import pytest

from testgen.project.dealing import Dealer


def test_long_tasks_go_first_and_then_each_worker_keeps_to_a_stretch():
    dealer = Dealer(11, urgent=2)
    assert [dealer.deal(worker) for worker in "abababaabaa"] == [0, 1, 2, 7, 3, 8, 4, 5, 9, 6, 10]
    assert not dealer


@pytest.mark.parametrize("seed", range(20))
def test_each_task_is_done_once_whoever_asks_and_whoever_dies(seed):
    chance = random.Random(seed)
    count = chance.randrange(40)
    dealer, workers, done = Dealer(count, chance.randint(0, count)), [object() for _ in range(4)], []
    while dealer:
        position = chance.randrange(len(workers))
        task = dealer.deal(workers[position])
        if chance.random() < 0.2:
            dealer.take_back(task)
            workers[position] = object()
        else:
            done.append(task)
    assert sorted(done) == list(range(count))
