"""Keys and foreign keys: those that are there, and none by chance."""

import csv
import subprocess
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from benchmarks.suggest import FOREIGN_KEYS, KEYS, found_in
from tests.suggest.conftest import doubts, links, table
from tests.support import needs_shared, shared


def generate(format, folder):
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, format, "-s", "0.01", "--output-dir", folder], check=True)


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.slow
def test_tpch(trial, format):
    generate(format, trial.root / "data")
    trial.suggest()
    assert found_in(trial.report) == (KEYS, FOREIGN_KEYS)

    def read(name, columns=None):
        path = trial.root / "data" / f"{name}.{format}"
        if format == "parquet":
            return pq.read_table(path, columns=columns).to_pylist()
        with path.open() as file:
            return list(csv.DictReader(file))

    segments = {each["c_custkey"]: each["c_mktsegment"] for each in read("customer")}
    orders = {each["o_orderkey"]: segments[each["o_custkey"]] for each in read("orders")}
    expected = Counter()
    for line in read("lineitem", ["l_orderkey", "l_extendedprice"]):
        expected[orders[line["l_orderkey"]]] += Decimal(line["l_extendedprice"])
    query = """SELECT ?segment (SUM(?price) AS ?total) {
        ?l :extendedprice ?price ; :order/:customer/:mktsegment ?segment } GROUP BY ?segment"""
    assert dict(trial.ask(query)) == expected


@needs_shared("data/gtfs")
@pytest.mark.slow
def test_the_madrid_feed(trial):
    found = trial.suggest(data=shared("data/gtfs/madrid-feed.zip"))
    assert found["stop_times"]["key"] == ["trip_id", "stop_sequence"]
    assert links(found["stop_times"]) == {("trip_id", ":Trip"), ("stop_id", ":Stop")}
    assert links(found["trips"]) == {("route_id", ":Route"), ("service_id", ":Calendar")}
    assert trial.ask("SELECT (COUNT(*) AS ?n) { ?x a :Shape }") == [(58540,)]
    assert trial.ask("SELECT (COUNT(*) AS ?n) { ?x a :StopTime ; :trip/:route ?r }") == [(2364,)]


def test_no_key_by_chance(trial):
    files = {
        "reviews.csv": table("comment,price,stars", [(f"text {n}", n + 0.5, n) for n in range(50)]),
        "customers.csv": table("id,name", [(n, "Ann") for n in range(50)]),
        "visits.csv": table("customer_id,minutes", [(n, 5) for n in range(30)]),
        "payments.csv": "account_id,amount\n1,5\n2,5\n",
        "likes.csv": "user_id,post_id\n1,1\n1,2\n2,1\n",
        "events.csv": "id,size\n1,5\n1,5\n2,5\n",
        "tasks.csv": "id,effort\n1,5\n,6\n",
        "tickets.csv": "id,cost\n1,5\n 1,5\n",
    }
    found = trial.suggest(files)
    assert {name: each["key"] for name, each in found.items() if each["key"]} == {
        "customers": ["id"]
    }
    assert "id is no key, since it repeats" in doubts(found["events"])
    assert "id is no key, since it has gaps" in doubts(found["tasks"])
    assert links(found["visits"]) == {("customer_id", ":Customer")}
    assert (trial.values(":size"), trial.values(":effort"), trial.values(":cost")) == (
        [5] * 3,
        [5, 6],
        [5, 5],
    )


def test_links_need_names_and_values(trial):
    codes = ["AMS", "BCN", "CDG", "DUB", "EDI"]
    files = {
        "airports.csv": table("code,height", [(code, 1) for code in codes]),
        "countries.csv": "name,size\nPeru,1\nChad,2\n",
        "pilots.csv": "id,manager_id,country\n1,,Peru\n2,1,Peru\n3,1,Chad\n",
        "planes.csv": "id,seats\n1,2\n2,3\n3,1\n",
        "flights.csv": table(
            "origin,pilot_id,backup_pilot_id,plane_id,delay",
            [(code, 1, "" if n else 2, n + 1, 2) for n, code in enumerate(codes)],
        ),
    }
    found = trial.suggest(files)
    assert links(found["flights"]) == {
        ("origin", ":Airport"),
        ("pilot_id", ":Pilot"),
        ("backup_pilot_id", ":Pilot"),
    }
    assert links(found["pilots"]) == {("manager_id", ":Pilot"), ("country", ":Country")}
    assert links(found["planes"]) == set()
    assert "plane_id may refer to planes, which lacks 2 of its 5 values" in doubts(found["flights"])
    assert trial.ask("SELECT (COUNT(*) AS ?n) { ?x a :Plane }") == [(3,)]
    assert trial.ask("SELECT ?id { ?x :backupPilot/:manager/:pilotId ?id }") == [(1,)]


def test_snapshots_are_keyed_by_their_day(trial):
    days = {
        f"stock_2024-01-0{d}.csv": table("id,level", [(n, d) for n in range(20)]) for d in (1, 2)
    }
    assert trial.suggest(days)["stock"]["key"] == ["id", "file date"]
    assert trial.ask("SELECT (COUNT(*) AS ?n) (SUM(?v) AS ?s) { ?x :level ?v }") == [(40, 60)]
