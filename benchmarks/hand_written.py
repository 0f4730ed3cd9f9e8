"""SPARQL over generated Parquet files, beside hand-written SQL on the same engine and files.

python benchmarks/hand_written.py [ORDER_LINES]
"""

import math
import sys
import tempfile
import time
from pathlib import Path

import duckdb

import bolster

ONTOLOGY = """
@prefix : <http://example.org/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
:Order owl:hasKey (:orderId) . :Line owl:hasKey (:lineId) . :order rdfs:range :Order .
:orderId rdfs:range xsd:integer . :lineId rdfs:range xsd:integer . :day rdfs:range xsd:date .
:price rdfs:range xsd:decimal . :discount rdfs:range xsd:decimal . :region rdfs:range xsd:string .
"""
TABLES = {
    "orders": (
        "?o a :Order ; :orderId ?id ; :region ?region ; :day ?day",
        """SELECT i AS id, 'region ' || hash(i) % 25 AS region,
            DATE '2020-01-01' + CAST(hash(i + 1) % 1000 AS INT) AS day FROM range({0} // 4) t(i)""",
    ),
    "lines": (
        "?l a :Line ; :lineId ?id ; :price ?price ; :discount ?discount ; :order [ :orderId ?ord ]",
        """SELECT i AS id, i // 4 AS ord, CAST(hash(i) % 100000 / 100 AS DECIMAL(15, 2)) AS price,
            CAST(hash(i + 1) % 11 / 100 AS DECIMAL(15, 2)) AS discount FROM range({0}) t(i)""",
    ),
}
QUERIES = {
    "filter and sum": (
        "SELECT (SUM(?p * ?d) AS ?x) { ?l :price ?p ; :discount ?d FILTER(?d > 0.05 && ?p < 240) }",
        "SELECT sum(price * discount) FROM lines WHERE discount > 0.05 AND price < 240",
    ),
    "join and group": (
        """SELECT ?r (SUM(?p * (1 - ?d)) AS ?x) { ?l :price ?p ; :discount ?d ; :order ?o .
            ?o :region ?r ; :day ?t FILTER(?t < "2021-01-01"^^xsd:date) }
            GROUP BY ?r ORDER BY ?r""",
        """SELECT region, sum(price * (1 - discount)) FROM lines JOIN orders ON ord = orders.id
            WHERE day < DATE '2021-01-01' GROUP BY region ORDER BY region""",
    ),
    "top ten": (
        """SELECT ?id (SUM(?p) AS ?x) { ?l :price ?p ; :order/:orderId ?id }
            GROUP BY ?id ORDER BY DESC(?x) ?id LIMIT 10""",
        "SELECT ord, sum(price) AS x FROM lines GROUP BY ord ORDER BY x DESC, ord LIMIT 10",
    ),
    "not exists": (
        """SELECT (COUNT(*) AS ?n) { ?o :region "region 3"
            FILTER NOT EXISTS { ?l :order ?o ; :discount 0.1 } }""",
        """SELECT count(*) FROM orders WHERE region = 'region 3'
            AND NOT EXISTS (FROM lines WHERE ord = orders.id AND discount = 0.1)""",
    ),
    "look-up": (
        "SELECT ?r ?t { <http://example.org/Order/1234> :region ?r ; :day ?t }",
        "SELECT region, day FROM orders WHERE id = 1234",
    ),
}


def make_project(root, size, engine):
    (root / "ontology").mkdir()
    (root / "wrappers").mkdir()
    (root / "ontology/shop.ttl").write_text(ONTOLOGY)
    for name, (view, rows) in TABLES.items():
        path = root / f"wrappers/{name}.parquet"
        engine.execute(f"COPY ({rows.format(size)}) TO '{path}'")
        engine.execute(f"CREATE VIEW {name} AS FROM '{path}'")
        path.with_suffix(".yaml").write_text(f"read: {{path: {path.name}}}\nview: '{view}'")
    return bolster.open(root)


def timed(work):
    start = time.perf_counter()
    return work(), (time.perf_counter() - start) * 1000


def compare(project, engine, sparql, sql):
    """The first time, and the best warm times of Bolster and of the SQL, run in turns."""
    result, cold = timed(lambda: project.query(sparql))
    assert [tuple(row.values()) for row in result] == engine.execute(sql).fetchall()
    runs = [
        (timed(lambda: project.query(sparql))[1], timed(lambda: engine.execute(sql).fetchall())[1])
        for _ in range(15)
    ]
    return cold, *map(min, zip(*runs, strict=True))


def main(size=6_000_000):
    engine, ratios = duckdb.connect(), []
    with tempfile.TemporaryDirectory() as folder:
        project = make_project(Path(folder), size, engine)
        print("| Query | First run, ms | Warm, ms | SQL, ms | Ratio |\n|---|--:|--:|--:|--:|")
        for name, texts in QUERIES.items():
            cold, ours, theirs = compare(project, engine, *texts)
            ratios.append(ours / theirs)
            print(f"| {name} | {cold:.0f} | {ours:.1f} | {theirs:.1f} | {ratios[-1]:.2f} |")
    print(f"Geometric mean: {math.prod(ratios) ** (1 / len(ratios)):.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
