"""Following a shift of the workload, and not following chance."""

from collections import Counter
from random import Random

import pytest

from bolster.runtime.monitor import Shape
from bolster.tuning import attention


class Watch:
    def __init__(self):
        self.counts, self.state = Counter(), {}

    def after(self, queries):
        self.counts.update(queries)
        shapes = [Shape(name, (), {}, n, n, 0, None, {}) for name, n in self.counts.items()]
        self.state = attention.looked(shapes, self.state)
        return attention.shares(shapes, self.state)


def test_a_long_history_does_not_hide_a_shift():
    watch = Watch()
    watch.after("abc" * 10_000)
    shares = watch.after("xyz" * 3)
    assert sum(shares[name] for name in "xyz") > 0.99


def test_a_steady_workload_keeps_its_shares():
    watch, random, names = Watch(), Random(0), "abcdefghijklmnopqrstuv"
    watch.after(names * 5)
    for _ in range(200):
        assert min(watch.after(random.choices(names, k=20)).values()) > 0.01


def test_a_few_queries_or_none_change_little():
    watch = Watch()
    watch.after("ab" * 50)
    assert watch.after("") == {"a": 0.5, "b": 0.5}
    assert watch.after("zz")["a"] == pytest.approx(0.49, abs=0.01)


def test_a_part_that_stops_fades():
    watch = Watch()
    watch.after("abcde" * 100)
    assert watch.after("abcd" * 5)["e"] > 0.15
    assert watch.after("abcd" * 30)["e"] < 0.001


def test_what_came_back_once_is_expected_again():
    watch = Watch()
    watch.after("a" * 20)
    assert watch.after("b" * 20)["a"] < 0.01
    assert watch.after("a" * 20)["a"] > 0.99
    assert 0.05 < watch.after("b" * 20)["a"] < 0.25
