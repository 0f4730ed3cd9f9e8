"""Applies seeded changes to real tables, and counts what Bolster catches, mends and gets wrong.

    BOLSTER_SHARED=DIR python -m benchmarks.evolution [--seed N] [--changes N]

Each change has a project of its own. It gets a first arrival, one more with no change, and the
changed one. It is asked before any check, and again after the fixes are accepted.
"""

import argparse
import csv
import json
import os
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import bolster
from benchmarks.evolution_cases import Case, Column, make_case, real_tables
from bolster.errors import SourceError
from tests.remote.mocks import http_server
from tests.support import make_project, rows

_SQLITE = {"string": "TEXT", "integer": "INTEGER", "decimal": "DECIMAL", "dateTime": "TEXT"}
_MOST_ROUNDS = 4  # of accepting a fix and checking again


def _text(value):
    if isinstance(value, datetime):
        return value.isoformat()
    return f"{value:f}" if isinstance(value, Decimal) else value


def _records(table: list[Column], convert) -> list[dict]:
    records = [{} for _ in table[0].values]
    for column in table:
        outer, _, inner = column.name.rpartition(".")
        for record, value in zip(records, column.values, strict=True):
            (record.setdefault(outer, {}) if outer else record)[inner] = convert(value)
    return records


def _json(table: list[Column]) -> str:
    """Decimals are numbers, with every digit."""
    records = _records(table, lambda v: f"<<{v:f}>>" if isinstance(v, Decimal) else _text(v))
    return json.dumps(records).replace('"<<', "").replace('>>"', "")


class Source:
    """Writes a case's arrivals in its format."""

    def __init__(self, case: Case, folder: Path, server) -> None:
        self._case, self._folder, self._server, self._count = case, folder, server, 0

    def read(self) -> dict:
        if self._case.format == "api":
            return {"url": f"{self._server.url}/rows", "records": "data"}
        if self._case.format == "database":
            return {"database": "data.db", "table": "t"}
        return {"path": f"data{'*' * self._case.is_glob}.{self._case.format}"}

    def put(self, table: list[Column] | None) -> None:
        format, self._count = self._case.format, self._count + 1
        path = self._folder / f"data{self._count if self._case.is_glob else ''}.{format}"
        if format == "database":
            self._put_table(table)
        elif format == "api":
            self._server.routes = {"/rows": f'{{"data": {_json(table)}}}'} if table else {}
        elif table is None:
            for each in self._folder.glob("data*"):
                each.unlink()
        elif format == "json":
            path.write_text(_json(table))
        elif format == "parquet":
            pq.write_table(pa.Table.from_pylist(_records(table, lambda value: value)), path)
        else:
            with path.open("w", newline="", encoding="utf-8") as out:
                cells = ([c.name, *map(_text, c.values)] for c in table)
                csv.writer(out).writerows(zip(*cells, strict=True))

    def _put_table(self, table: list[Column] | None) -> None:
        with closing(sqlite3.connect(self._folder / "data.db")) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("DROP TABLE IF EXISTS t")
            if table:
                columns = ", ".join(f'"{c.name}" {_SQLITE[c.type]}' for c in table)
                database.execute(f"CREATE TABLE t ({columns})")
                cells = zip(*(map(_text, c.values) for c in table), strict=True)
                database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(table))})", cells)


def _project(case: Case, root: Path, source: Source):
    numbered = list(enumerate(case.mapped))
    features = (f":f{i} a owl:DatatypeProperty ; rdfs:range xsd:{c.type} ." for i, c in numbered)
    wrapper = {
        "read": source.read(),
        "columns": {name: {"optional": True} for name in sorted(case.optional)},
        "attributes": {f"v{i}": f'"{c.name}"' for i, c in numbered},
        "view": "?r a :Row" + "".join(f" ; :f{i} ?v{i}" for i, _ in numbered),
    }
    ontology = "\n".join([":Row a owl:Class .", *features])
    make_project(root, ontology, {"w.yaml": json.dumps(wrapper, indent=1)})
    source.put(case.calm[0])
    return bolster.open(root)


def _comparable(found) -> Counter:
    def plain(value):
        if isinstance(value, datetime):
            return value.replace(tzinfo=value.tzinfo or UTC)
        # SQLite holds a decimal as a double.
        return float(f"{float(value):.11g}") if isinstance(value, int | Decimal) else value

    return Counter(tuple(map(plain, row)) for row in found)


def _is_right(project, case: Case) -> bool | None:
    """None if the query fails."""
    names = [each.name for each in case.mapped]
    selected = " ".join(f"?v{i}" for i in range(len(names)))
    patterns = " ".join(f"OPTIONAL {{ ?r :f{i} ?v{i} }}" for i in range(len(names)))
    try:
        found = rows(project.query(f"SELECT {selected} {{ ?r a :Row {patterns} }}"))
    except SourceError:
        return None
    earlier = [{c.name: c.values for c in table} for table in case.calm if case.is_glob]
    tables = [*earlier, case.truth]
    expected = (row for each in tables for row in zip(*map(each.get, names), strict=True))
    return case.after is not None and _comparable(found) == _comparable(expected)


@dataclass
class Outcome:
    counts: Counter
    faults: list[str]


_tables = cache(real_tables)


def run_case(shared: Path, seed: int, number: int) -> Outcome:
    case = make_case(_tables(shared), number, seed)
    with tempfile.TemporaryDirectory() as folder, http_server() as server:
        source = Source(case, Path(folder, "wrappers"), server)
        project = _project(case, Path(folder), source)
        false_alerts = project.check()
        source.put(case.calm[1])
        false_alerts += project.check()
        source.put(case.after)
        answers = [_is_right(project, case)]
        alerts = open_alerts = project.check()
        for _ in range(_MOST_ROUNDS):
            fixable = [each for each in open_alerts if each["fix"]]
            if not fixable:
                break
            project.accept(max(fixable, key=lambda each: each["breaking"])["id"])
            open_alerts = project.alerts()
        if open_alerts is not alerts:
            answers.append(_is_right(project, case))
    return _judged(case, number, false_alerts, alerts, answers)


def _judged(case: Case, number: int, false_alerts: list, alerts: list, answers: list) -> Outcome:
    breaking = [each for each in alerts if each["breaking"]]
    named = {each["column"] for each in breaking}
    is_caught = case.breaking <= named or (case.after is None and bool(breaking))
    targets = {a["column"]: a["renamed_to"] for a in alerts if a["kind"] == "column-renamed"}
    right = sum(targets.get(old) == new for old, new in case.renames.items())
    is_mendable = bool(case.breaking and case.after)
    counts = Counter(
        changes=1,
        breaking=bool(case.breaking),
        caught=bool(case.breaking) and is_caught,
        renames=len(case.renames),
        right=right,
        false=bool(false_alerts),
        harmless=not case.breaking,
        refused=not case.breaking and (bool(breaking) or answers[0] is None),
        wrong=answers[0] is False,
        mendable=is_mendable,
        mended=is_mendable and answers[-1] is True,
        misled=len(answers) > 1 and answers[-1] is False,
    )
    faults = {
        "missed": not is_caught,
        "wrong target": right < len(case.renames),
        "false alert": false_alerts,
        "refused": counts["refused"],
        "silently wrong": counts["wrong"],
        "wrong fix": counts["misled"],
        "not mended": is_mendable and answers[-1] is None,
    }
    label = f"{number} {case.kind}, {case.format}{' glob' * case.is_glob}: {' '.join(case.notes)}"
    said = "".join(f"\n    {each['message']}" for each in (*false_alerts, *alerts))
    found = ", ".join(name for name, holds in faults.items() if holds)
    return Outcome(counts, [f"{found}: {label}{said}"] if found else [])


def report(counts: Counter) -> str:
    lines = (
        ("Breaking changes caught", "caught", "breaking"),
        ("Renames with the right target", "right", "renames"),
        ("Unchanged arrivals with an alert", "false", "changes"),
        ("Harmless changes taken for breaking", "refused", "harmless"),
        ("Queries silently wrong", "wrong", "changes"),
        ("Right again after accepting the fixes", "mended", "mendable"),
        ("Wrong after accepting the fixes", "misled", "changes"),
    )
    return "\n".join(
        f"{label:40}{counts[n]:4} of {counts[of]:<4}{counts[n] / (counts[of] or 1):7.1%}"
        for label, n, of in lines
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--changes", type=int, default=220)
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of the changes to run")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if not (shared := os.environ.get("BOLSTER_SHARED")):
        sys.exit("Set BOLSTER_SHARED to the folder that holds data/covid and data/gtfs.")
    start, counts = time.monotonic(), Counter()
    with ProcessPoolExecutor(options.processes) as pool:
        work = partial(run_case, Path(shared), options.seed)
        for outcome in pool.map(work, options.only or range(options.changes)):
            counts.update(outcome.counts)
            for fault in outcome.faults:
                print(fault, file=sys.stderr, flush=True)
    print(report(counts))
    seconds = time.monotonic() - start
    print(f"{counts['changes']} changes with seed {options.seed}, in {seconds:.0f} s")


if __name__ == "__main__":
    main()
