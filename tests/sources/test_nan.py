"""A Parquet file's bounds leave out NaN and the sign of zero. An answer must not."""

from math import nan

import pyarrow as pa
import pytest

from bolster.runtime.weight import Weight
from tests.sources.projects import parquet, project, texts, wrapper
from tests.support import rows

VIEW = "?r :double ?x"
SHAPES = {
    "a column": (lambda xs: {"x": xs}, "", ""),
    "a narrow column": (lambda xs: {"x": pa.array(xs, pa.float32())}, "", ""),
    "a field": (lambda xs: {"s": [{"x": x} for x in xs]}, "attributes: {x: s.x}", ""),
    "records": (lambda xs: {"s": [{"x": x} for x in xs]}, "", "records: s"),
}


@pytest.fixture(autouse=True)
def on_the_full_engine(monkeypatch):
    """The light one does not look at bounds."""
    monkeypatch.setattr(Weight, "is_light", lambda _: False)


def over(root, values, shape="a column"):
    columns, extra, read = SHAPES[shape]
    declared = wrapper("a.parquet", VIEW, extra, read)
    return project(root, {"a.parquet": parquet(**columns(values)), "w.yaml": declared})


@pytest.mark.parametrize(
    "shape", [pytest.param(s, marks=[pytest.mark.slow] * (s != "a column")) for s in SHAPES]
)
def test_nan_is_spelled_so_and_is_in_no_range(tmp_path, shape):
    opened = over(tmp_path, [1.5, nan, 7.5], shape)
    assert texts(opened, "double") == ["1.5", "7.5", "NaN"]
    for test, count in (("?x < 1e2", 2), ("?x >= 0e0", 2), ("?x != 1e2", 3), ("?x != ?x", 1)):
        query = f"SELECT (COUNT(*) AS ?n) {{ ?r :double ?x FILTER({test}) }}"
        assert rows(opened.query(query)) == [(count,)], test


@pytest.mark.parametrize(
    ("values", "extremes"),
    [([0.0, 7.5], ("0", "7.5")), ([-7.5, -0.0], ("-7.5", "-0")), ([0.0, 0.0], ("0", "0"))],
)
def test_without_nan_a_file_stays_in_place_and_has_its_own_extremes(tmp_path, values, extremes):
    query = "SELECT (STR(MIN(?x)) AS ?a) (STR(MAX(?x)) AS ?b) { ?r :double ?x }"
    opened = over(tmp_path, values)
    assert rows(opened.query(query)) == [extremes]
    assert texts(opened, "double") == sorted(extremes)
    assert not list(tmp_path.glob(".bolster/staged/w/*.parquet"))
