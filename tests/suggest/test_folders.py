"""Files become sources and schema versions, and later ones join what is registered."""

import csv
from collections import Counter
from datetime import date, datetime

import pytest

from bolster.errors import InvalidInput
from bolster.workspace import journal
from tests.suggest.conftest import doubts, links, table
from tests.support import PREFIXES, needs_shared, shared, write

TOTAL = "SELECT (SUM(?v) AS ?s) { ?x :quantity ?v }"
CUSTOMERS = table("id,name,city", [(n, f"Name {n}", "Gent") for n in range(1, 6)])


@needs_shared("data/covid")
@pytest.mark.slow
def test_the_covid_reports(trial):
    folder = shared("data/covid")
    (source,) = trial.suggest(data=folder).values()
    assert len(source["wrappers"]) == 4
    expected, placed = Counter(), 0
    for path in folder.glob("*.csv"):
        with path.open(encoding="utf-8-sig") as file:
            for row in csv.DictReader(file):
                expected[datetime.strptime(path.stem, "%m-%d-%Y").date()] += int(
                    row["Confirmed"] or 0
                )
                placed += bool(row.get("Lat") or row.get("Latitude"))
    query = "SELECT ?d (SUM(?n) AS ?s) { ?x :fileDate ?d ; :confirmed ?n } GROUP BY ?d"
    assert dict(trial.ask(query)) == expected
    assert trial.ask("SELECT (COUNT(*) AS ?n) { ?x :latitude ?v }") == [(placed,)]


def test_dated_files_share_a_glob_and_renamed_columns_a_feature(trial):
    found = trial.suggest(
        {
            "sales_2024-01-01.csv": "shop,day,quantity,price\nA,1,1,5\nB,1,2,5\nC,1,3,5\n",
            "sales_2024-01-02.csv": "shop,day,quantity,price\n",
            "sales_2024-01-03.csv": table(
                "day,qty,store,weight,price", [(3, 10, shop, 5, 5) for shop in "ABC"]
            ),
            "sales_2024_targets.csv": "goal\n7\n",
        }
    )
    assert {name: each["wrappers"] for name, each in found.items()} == {
        "sales": ["sales_v1", "sales_v2"],
        "sales_targets": ["sales_targets"],
    }
    trial.put({"sales_2025-06-01.csv": "shop,day,quantity,price\nA,1,100,5\n"})
    assert trial.ask('SELECT ?d ?n { ?x :shop "A" ; :quantity ?n ; :fileDate ?d }') == [
        (date(2024, 1, 1), 1),
        (date(2024, 1, 3), 10),
        (date(2025, 6, 1), 100),
    ]
    assert trial.values(":weight") == [5, 5, 5]


def test_like_columns_alone_do_not_make_one_source(trial):
    found = trial.suggest(
        {
            "colors.csv": "id,name\n1,Red\n",
            "sizes.csv": "id,name\n1,Big\n",
            "sales_north.csv": "shop,day,quantity\nA,1,1\n",
            "sales_south.csv": "shop,day,quantity\nA,1,1\n",
            "logs/year=2023/part-0.csv": "hits\n1\n",
            "logs/year=2024/part-0.csv": "hits\n2\n",
        }
    )
    assert found.keys() == {"colors", "sizes", "sales", "logs"}
    assert trial.ask("SELECT ?n { ?x a :Color ; :name ?n }") == [("Red",)]
    assert trial.ask("SELECT ?f { ?x :quantity 1 ; :fileName ?f }") == [
        ("sales_north.csv",),
        ("sales_south.csv",),
    ]
    assert trial.ask("SELECT ?y ?h { ?x :year ?y ; :hits ?h }") == [(2023, 1), (2024, 2)]


def test_a_glob_reads_only_what_it_matches(trial):
    files = dict.fromkeys(("s1_a.csv", "s2_a.csv", "s3_b.csv"), "quantity\n1\n")
    trial.suggest(files, "s*_a.csv")
    assert trial.ask(TOTAL) == [(2,)]


def test_nothing_is_read_twice_and_a_new_version_reuses_the_terms(trial):
    trial.suggest({f"sales_2024-01-0{n}.csv": "shop,quantity\nA,1\n" for n in (1, 2)})
    before = trial.declared()
    assert trial.suggest({"sales_2024-01-03.csv": "shop,quantity\nA,1\n"}) == {}
    assert trial.declared() == before
    assert "The wrapper sales reads it" in trial.report["skipped"][0]["reason"]

    files = {
        "sales_2024-01-04.csv": "Shop,qty\nA,10\n",
        "sales_2024-01-05.csv": "shop,quantity,tip\nA,100,2\n",
    }
    found = trial.suggest(files)
    assert found["sales"]["wrappers"] == ["sales_v2", "sales_v3"]
    assert before.items() <= trial.declared().items()
    assert trial.report["files"]["ontology/sales_2.ttl"].count(" a owl:") == 1
    assert trial.ask(
        "SELECT (SUM(?v) AS ?s) { ?x a :Sale ; :quantity ?v ; :fileDate ?d ; :shop ?p }"
    ) == [(113,)]
    assert trial.values(":tip") == [2]


def test_later_files_link_to_and_extend_what_is_registered(trial):
    trial.suggest({"customers.csv": CUSTOMERS})
    found = trial.suggest(
        {
            "orders.csv": "id,customer_id\n1,2\n2,2\n",
            "clients.csv": table(
                "id,full_name,age", [(n, f"Name {n}", 30 + n) for n in range(2, 8)]
            ),
            "suppliers.csv": CUSTOMERS.replace("Name", "Firm"),
        }
    )
    assert {name: each["class"] for name, each in found.items()} == {
        "orders": ":Order",
        "clients": ":Customer",
        "suppliers": ":Supplier",
    }
    assert found["clients"]["features"]["full_name"] == ":name"
    assert links(found["orders"]) == {("customer_id", ":Customer")}
    query = "SELECT ?n ?a ?c { ?o :orderId 1 ; :customer ?x . ?x :name ?n ; :age ?a ; :city ?c }"
    assert trial.ask(query) == [("Name 2", 32, "Gent")]
    found = trial.suggest({"refunds.csv": "order_id,amount\n2,5\n2,5\n"})
    assert links(found["refunds"]) == {("order_id", ":Order")}


def test_an_ontology_that_is_there_is_used(trial):
    ontology = """
        @prefix s: <http://shop.example/> .
        s:C1 a owl:Class ; rdfs:label "Customer" ; owl:hasKey (s:customerNumber) .
        s:Order a owl:Class . s:Ship a owl:Class .
        s:customerNumber rdfs:range xsd:string .
        s:p1 rdfs:label "City" ; rdfs:range xsd:string .
        s:name rdfs:domain s:Ship ; rdfs:range xsd:string .
        s:total rdfs:range xsd:decimal . s:code rdfs:range xsd:integer .
        s:placedBy rdfs:domain s:Order ; rdfs:range s:C1 .
    """
    write(trial.root, {"ontology/ontology.ttl": PREFIXES + ontology})
    found = trial.suggest(
        {"customers.csv": CUSTOMERS, "orders.csv": "customer_id,total,code\n1,5,007\n1,5,008\n"}
    )
    assert found["customers"]["features"] == {
        "id": "s:customerNumber",
        "name": ":name",
        "city": "s:p1",
    }
    assert trial.ask(
        "SELECT ?n (SUM(?t) AS ?s) { ?o s:total ?t ; s:placedBy/s:customerNumber ?n } GROUP BY ?n"
    ) == [("1", 10)]
    assert trial.values(":code") == ["007", "008"]
    assert trial.ask("SELECT ?x { ?x a s:Ship }") == []


def test_a_project_without_the_empty_prefix_gets_one_for_its_drafts(trial):
    (trial.root / "ontology/ontology.ttl").unlink()
    trial.suggest({"t.csv": "a\n1\n"})
    assert trial.values("data:a") == [1]


def test_values_outside_a_range_get_a_feature_of_their_own(trial):
    trial.suggest({"sales.csv": "shop,quantity\nA,1\n"})
    found = trial.suggest({"sales_v2.csv": "shop,quantity\nA,1.5\n"})
    assert "outside the range of :quantity" in doubts(found["sales"])
    assert trial.values(found["sales"]["features"]["quantity"]) == [1.5]


def test_files_of_the_user_are_never_replaced(trial):
    own = {
        "wrappers/t.yaml": "read: {path: ../other.ttl}\n",
        "other.ttl": "",
        "ontology/t.ttl": "# mine\n",
        "queries/T.rq": "ASK {}\n",
    }
    write(trial.root, own)
    before = trial.declared()
    release = trial.project.status()["release"]
    trial.suggest({"t.csv": "a\n1\n"}, write=False)
    assert trial.declared() == before
    trial.suggest()
    assert trial.declared() == before | trial.report["files"]
    assert before.keys().isdisjoint(trial.report["files"])
    assert trial.report["release"] == release + 1


def test_all_is_written_or_nothing(trial, monkeypatch):
    before = trial.declared()
    files = {"s_1.csv": b"a,b\n1,2\n", "s_2.csv": b"a,b\n\xff,2\n", "s_3.csv": b"a,b\n1,2\n"}
    with pytest.raises(InvalidInput, match=r"Nothing was written.*s_2\.csv"):
        trial.suggest(files)
    assert trial.declared() == before

    def fail_at_the_ontology(path, text, write=journal.write_durably):
        if path.suffix == ".ttl":
            raise OSError("No space left on device")
        write(path, text)

    monkeypatch.setattr(journal, "write_durably", fail_at_the_ontology)
    with pytest.raises(OSError, match="No space"):
        trial.suggest(data="s_1.csv")
    assert trial.declared() == before


def test_rows_that_a_registered_key_would_merge_get_a_class_of_their_own(trial):
    trial.suggest({"customers.csv": CUSTOMERS})
    found = trial.suggest({"customer.csv": "id,spent\n1,5\n1,5\n"})
    assert "repeats or has gaps" in doubts(found["customer"])
    assert trial.values(":spent") == [5, 5]


def test_a_copy_in_another_format_is_not_counted_twice(trial):
    trial.suggest({"sales.csv": "quantity\n1\n", "sales.json": '[{"quantity": 1}]'})
    assert trial.ask("SELECT (SUM(?v) AS ?s) { ?x a :Sale ; :quantity ?v }") == [(1,)]


def test_nested_fields_may_differ_between_files(trial):
    files = {
        "log_1.json": '[{"at": {"x": 1}, "hits": [], "sizes": 5}]',
        "log_2.json": '[{"at": {"y": 2}, "hits": [{"n": 3}], "sizes": [5, 5]}]',
        "log_3.json": '[{"at": null, "hits": {"n": 4}, "sizes": null}]',
    }
    assert trial.suggest(files)["log"]["wrappers"] == ["log"]
    trial.suggest({"log_4.json": '[{"at": {"x": 6}, "hits": [], "sizes": [5], "path": [[1, 1]]}]'})
    found = [trial.values(each) for each in (":atX", ":atY", ":hit/:n", ":size/:value", ":path")]
    assert found == [[1, 6], [2], [3, 4], [5] * 4, ["[[1,1]]"]]


def test_ids_of_another_system_do_not_merge_nodes(trial):
    trial.suggest({"customers.csv": CUSTOMERS})
    found = trial.suggest({"other/customers.csv": CUSTOMERS.replace("Name", "Else")})
    assert "registered with other values" in doubts(found["customers"])
    assert trial.ask("SELECT (COUNT(DISTINCT ?x) AS ?n) { ?x :name ?v }") == [(10,)]


def test_a_later_export_adds_to_the_same_nodes(trial):
    trial.suggest({"customers.csv": CUSTOMERS})
    trial.suggest({"customers_2025.csv": CUSTOMERS + "6,Name 6,Oslo\n"})
    assert trial.report["sources"][0]["wrappers"] == ["customers_v2"]
    assert trial.ask("SELECT (COUNT(*) AS ?n) { ?x a :Customer ; :name ?v }") == [(6,)]
