"""Staging a large file, against DuckDB's own copy of it to Parquet, which checks nothing.

Usage: python -m benchmarks.staging [MEGABYTES] [csv|jsonl]
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.processes import Usage, measured

ROWS = """SELECT i AS id, 'name ' || hash(i) % 1000003 AS name,
    CAST(hash(i + 1) % 10000000 / 100 AS DECIMAL(9, 2)) AS price,
    DATE '2000-01-01' + CAST(hash(i + 2) % 9000 AS INTEGER) AS day,
    hash(i + 3) % 1000000007 / 1000000007 AS ratio FROM range({count}) AS t(i)"""
ROW_BYTES = {"csv": 59, "jsonl": 102}
RANGES = {"id": "integer", "name": "string", "price": "decimal", "day": "date", "ratio": "double"}
ONTOLOGY = """@prefix : <http://example.org/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
""" + "".join(f":{name} rdfs:range xsd:{kind} .\n" for name, kind in RANGES.items())
QUIET = "import duckdb; duckdb.sql('SET enable_progress_bar = false'); duckdb.sql({!r})"
QUERY = """import bolster
(row,) = bolster.open('.').query('SELECT (COUNT(?p) AS ?n) {{ ?r :price ?p }}')
assert row['n'] == {count}"""


def in_python(script: str, folder: Path) -> Usage:
    return measured([sys.executable, "-c", script], folder)


def main(megabytes: str = "1000", format: str = "csv") -> None:
    count, name = int(float(megabytes) * 1e6 / ROW_BYTES[format]), f"data.{format}"
    view = "?r " + " ; ".join(f":{column} ?{column}" for column in RANGES)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for part in ("ontology", "wrappers"):
            (root / part).mkdir()
        (root / "ontology/main.ttl").write_text(ONTOLOGY)
        (root / "wrappers/data.yaml").write_text(f"read: {{path: ../{name}}}\nview: '{view}'\n")
        in_python(QUIET.format(f"COPY ({ROWS.format(count=count)}) TO '{name}'"), root)
        print(f"{(root / name).stat().st_size / 1e6:,.0f} MB of {format}, {count:,} rows")
        copy = in_python(QUIET.format(f"COPY (FROM '{name}') TO 'copy.parquet'"), root)
        staging = in_python(QUERY.format(count=count), root)
    print(f"{'':22}{'seconds':>10}{'CPU':>10}{'peak MB':>10}")
    ratio = tuple(ours / theirs for ours, theirs in zip(staging, copy, strict=True))
    for label, row in (
        ("DuckDB's copy", copy),
        ("Bolster's first query", staging),
        ("Ratio", ratio),
    ):
        print(f"{label:22}" + "".join(f"{figure:10.2f}" for figure in row))


if __name__ == "__main__":
    main(*sys.argv[1:])
