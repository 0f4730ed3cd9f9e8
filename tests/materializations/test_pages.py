"""A filter skips the pages of a large sorted file. It must skip none that has a row for it."""

import json
import math
import operator
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.materializations.lab import Lab
from tests.support import make_project

pytestmark = pytest.mark.slow
ONTOLOGY = ":n rdfs:range xsd:integer . :x rdfs:range xsd:double . :t rdfs:range xsd:string ."
WRAPPER = "read: {path: ../rows.parquet}\nview: '[] :n ?n ; :x ?x ; :t ?t'\n"
TESTS = {"<": operator.lt, ">=": operator.ge, "=": operator.eq, "!=": operator.ne}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("pages"), Random(5)
    odd = [math.nan, math.inf, -math.inf, -0.0, None]
    starts = ["", "é" * 200, "a" * 300, "\U0010ffff" * 70]  # an index cuts long texts short
    columns = {
        "n": range(200_000),
        "x": [random.choice(odd) if i % 50 < 5 else random.random() - 0.5 for i in range(200_000)],
        "t": [f"{random.choice(starts)}{random.randrange(50_000)}" for _ in range(200_000)],
    }
    pq.write_table(pa.table(columns), root / "rows.parquet")
    return Lab(make_project(root, ONTOLOGY, {"w.yaml": WRAPPER})), columns


@pytest.mark.parametrize("column", ["x", "t"])
def test_filters_on_its_sorted_column_find_every_row(world, column):
    (lab, columns), random = world, Random(6)
    values = [each for each in columns[column] if each is not None]

    def query(test, value):
        bound = json.dumps(value, ensure_ascii=False) if column == "t" else f"{value:.17e}"
        return f"SELECT (SUM(?n) AS ?c) {{ ?s :n ?n ; :{column} ?v FILTER(?v {test} {bound}) }}"

    bounds = random.sample([v for v in values if column == "t" or math.isfinite(v)], 6)
    entry = lab.keep([query("<", each) for each in bounds], lambda each: each.coverage == 1)
    assert entry.option.order and entry.rows > 100_000
    for test, holds in TESTS.items():
        lab.route(query(test, bounds[0]), [entry.name])
        for bound in bounds:
            pairs = zip(columns["n"], columns[column], strict=True)
            expected = sum(n for n, v in pairs if v is not None and holds(v, bound))
            (found,) = json.loads(lab.body(query(test, bound)))["results"]["bindings"]
            assert (int(found["c"]["value"]), lab.seen.kept) == (expected, (entry.name,))
