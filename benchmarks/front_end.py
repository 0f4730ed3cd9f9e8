"""Parsing and SQL building, beside the libraries that could do them.

python benchmarks/front_end.py
"""

import tempfile
import timeit
from itertools import count
from pathlib import Path

import sqlglot
from rdflib.plugins.sparql.parser import parseQuery

import bolster
from bolster.sparql import parse_query
from bolster.workspace.folder import initialize


def best(work):
    return min(timeit.repeat(work, number=5, repeat=10)) / 5 * 1000


def main():
    star = " . ".join(f"?s <http://x/p{i}> ?o{i}" for i in range(30))
    values = " ".join(f"<http://x/{i}>" for i in range(1000))
    queries = {
        "30 patterns": f"SELECT * {{ {star} }}",
        "1,000 VALUES": f"ASK {{ VALUES ?v {{ {values} }} }}",
    }
    for name, text in queries.items():
        ours, theirs = best(lambda t=text: parse_query(t, {})), best(lambda t=text: parseQuery(t))
        print(f"parse {name}: Bolster {ours:.2f} ms, rdflib {theirs:.2f} ms")
    with tempfile.TemporaryDirectory() as folder:
        initialize(Path(folder), example=True)
        project = bolster.open(folder)
        tree = sqlglot.parse_one(project.explain("lag-ratio")["sql"], read="duckdb")
        # Copying a tree and writing it costs less than building it and writing it would.
        theirs = best(lambda: tree.sql("duckdb", copy=True))
        text, numbers = Path(folder, "queries/lag-ratio.rq").read_text(), count()
        # The comment makes each text new, so that no plan is reused.
        ours = best(lambda: project.explain(f"{text} # {next(numbers)}"))
        print(f"lag-ratio, text to SQL: {ours:.2f} ms; a sqlglot tree would add {theirs:.2f} ms")


if __name__ == "__main__":
    main()
