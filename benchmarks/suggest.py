"""The keys and foreign keys that `suggest` finds in TPC-H files with no hints, and its time.

python -m benchmarks.suggest [SCALE] [csv|parquet]
"""

import sys
import tempfile
import time
from pathlib import Path

import bolster
from benchmarks.processes import output, program
from bolster.workspace.folder import initialize

KEYS = {
    ("r_regionkey",),
    ("n_nationkey",),
    ("p_partkey",),
    ("s_suppkey",),
    ("c_custkey",),
    ("o_orderkey",),
    ("ps_partkey", "ps_suppkey"),
    ("l_orderkey", "l_linenumber"),
}
FOREIGN_KEYS = {
    ("n_regionkey", ":Region"),
    ("s_nationkey", ":Nation"),
    ("c_nationkey", ":Nation"),
    ("o_custkey", ":Customer"),
    ("ps_partkey", ":Part"),
    ("ps_suppkey", ":Supplier"),
    ("l_orderkey", ":Order"),
    ("l_partkey", ":Part"),
    ("l_suppkey", ":Supplier"),
    ("l_partkey", "l_suppkey", ":Partsupp"),
}


def found_in(report):
    sources = report["sources"]
    keys = {tuple(each["key"]) for each in sources if each["key"]}
    return keys, {(*link["columns"], link["class"]) for each in sources for link in each["links"]}


def main(scale="0.1", format="csv"):
    with tempfile.TemporaryDirectory() as folder:
        initialize(root := Path(folder), example=False)
        output(program("tpchgen-cli"), format, "-s", scale, "--output-dir", root / "data")
        start, cpu = time.perf_counter(), time.process_time()
        report = bolster.open(root).suggest(root / "data")
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    titles = ("Keys", "Foreign keys")
    for title, found, true in zip(titles, found_in(report), (KEYS, FOREIGN_KEYS), strict=True):
        print(f"{title}: {len(found & true)} of {len(true)}, and {len(found - true)} false")
        for each in sorted(found | true):
            print(
                "  ", *each, "" if each in found & true else "FALSE" if each in found else "MISSED"
            )
    rows = sum(each["rows"] for each in report["sources"])
    print(f"Scale {scale}, {format}, {rows:,} rows: {seconds:.1f} s, {cpu:.1f} CPU s")


if __name__ == "__main__":
    main(*sys.argv[1:])
