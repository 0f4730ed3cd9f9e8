"""Files that are suggested one after another give the totals of all of them."""

import json

import pytest

from tests.suggest.conftest import doubts


def test_snapshots_suggested_apart_do_not_merge(trial):
    for month in (1, 2):
        trial.suggest({f"stock_2024-0{month}.csv": f"id,qty\n1,5\n2,{month}\n"})
    assert trial.ask("SELECT (SUM(?v) AS ?s) { ?x a :Stock ; :qty ?v ; :fileName ?f }") == [(13,)]


def test_nor_do_snapshots_that_are_linked_to(trial):
    stock = "id,qty\n1,5\n2,6\n"
    found = trial.suggest({"items_2024-01.csv": stock, "sales.csv": "item_id,n\n1,1\n1,2\n"})
    assert found["items"]["key"] == ["id"]
    (later,) = trial.suggest({"items_2024-02.csv": stock}).values()
    assert "would merge" in doubts(later)
    assert trial.values(later["features"]["qty"]).count(5) == 2


@pytest.mark.parametrize("nest", [dict, lambda fields: [fields]], ids=["object", "list"])
def test_a_new_nested_field(trial, nest):
    def day(n, **fields):
        return {f"log_2024-01-0{n}.json": json.dumps([{"n": n, "parts": nest(fields)}])}

    (first,) = trial.suggest(day(1, a=1, old=7) | day(2, a=2, old=8)).values()
    assert trial.suggest(day(3, a=3, old=None)) == {}
    (source,) = trial.suggest(day(4, a=4, extra=9), data="log_2024-01-04.json").values()
    features = {label.rpartition(".")[2]: each for label, each in source["features"].items()}
    assert set(first["features"].values()) < set(features.values())
    found = [trial.values(features[each]) for each in ("a", "old", "extra")]
    assert found == [[1, 2, 3, 4], [7, 8], [9]]
    assert trial.suggest() == {}
