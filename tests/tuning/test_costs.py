"""The cost model's three levels."""

from datetime import datetime, timedelta
from random import Random

import pytest

import bolster
from bolster.algebra.nodes import Call
from bolster.model.terms import Var
from bolster.results.answer import Question
from bolster.settings import Tuning
from bolster.tuning.choice import Choice, Need, Way
from bolster.tuning.costs.cardinality import Estimate, Variable, extended
from bolster.tuning.costs.estimator import estimate
from bolster.tuning.costs.goals import Holding, Run
from bolster.tuning.costs.metrics import DUCKDB, GROUP_ROWS, Metrics, calibrated, on_threads
from bolster.tuning.workload import Examiner
from tests.tuning.shop import ODD_QUERIES, by_sql, make_shop

JOINED = "FROM sales JOIN shops ON shop = shops.id"
ROWS = {
    "* { ?s :amount ?a }": "FROM sales",
    "* { ?s :amount 7 }": "FROM sales WHERE amount = 7",
    "* { ?s :amount ?a FILTER(?a >= 10 && ?a < 20) }": "FROM sales WHERE amount BETWEEN 10 AND 19",
    '* { ?s :day ?d FILTER(?d < "2024-01-21"^^xsd:date) }': "FROM sales WHERE day < '2024-01-21'",
    "* { ?s :item ?i FILTER(?i NOT IN (1, 2, 3)) }": "FROM sales WHERE item NOT IN (1, 2, 3)",
    '* { ?s :shop/:town "town 3" }': f"{JOINED} WHERE town = 'town 3'",
    "DISTINCT ?t ?d { ?s :day ?d ; :shop/:town ?t }": f"SELECT DISTINCT town, day {JOINED}",
    "DISTINCT ?t ?p { ?s :shop ?p . ?p :town ?t }": f"SELECT DISTINCT town, shop {JOINED}",
    "?m { ?s :day ?d } GROUP BY (MONTH(?d) AS ?m)": "SELECT DISTINCT month(day) FROM sales",
    "* { { ?s :item ?v } UNION { ?s :amount ?v } }": "FROM sales UNION ALL FROM sales",
    "* { ?p :town ?t OPTIONAL { ?s :shop ?p ; :item 1 } }": f"{JOINED} WHERE item = 1",
    "* { ?p :shopId ?k ; :town ?t { SELECT ?t (MIN(?j) AS ?m) { [] :shopId ?j ; :town ?t } "
    "GROUP BY ?t } FILTER(?k = ?m) }": "SELECT DISTINCT town FROM shops",
    "* { ?s :item ?i } LIMIT 5": "FROM sales LIMIT 5",
}


@pytest.fixture(scope="module")
def estimated(tmp_path_factory):
    root = make_shop(tmp_path_factory.mktemp("costs"), 50_000)
    runtime = bolster.open(root)._workspace.current()[0]
    examiner = Examiner(runtime, {}, lambda: None)

    def of(text):
        plan = runtime.plan(Question(text)).plan
        assert examiner.examine(plan)
        return estimate(examiner.optimized(plan), examiner.statistics, {})

    of.root = root
    return of


@pytest.mark.parametrize("query", ROWS)
def test_rows_are_carried_through_the_operators(query, estimated):
    ((real,),) = by_sql(estimated.root, f"SELECT count(*) FROM ({ROWS[query]})")
    assert real / 1.6 < estimated(f"SELECT {query}")[0].rows < real * 1.6


def test_moments_fall_into_as_many_groups_as_their_parts_have_values():
    random, moment, start = Random(0), Var("moment"), datetime(2024, 1, 1)
    sample = tuple(str(start + timedelta(60 * random.random())) for _ in range(256))
    rows = Estimate(10**6, {moment: Variable(10**6, 10**6, sample=sample)})
    for function, real in {"HOURS": 24, "START_OF_DAY": 60, "START_OF_HOUR": 60 * 24}.items():
        found = extended(rows, Var("part"), Call(function, (moment,)))[Var("part")]
        assert real / 1.6 < found.distinct < real * 1.6


@pytest.mark.parametrize("query", ODD_QUERIES)
def test_any_plan_has_a_cost(query, estimated):
    result, work = estimated(query)
    assert 0 <= result.rows < 1e9
    assert 0 < Metrics(DUCKDB).seconds(work) < 100


def test_only_the_columns_that_are_used_are_read(estimated):
    one, two = (estimated(f"SELECT {v} {{ ?s :item ?i ; :day ?d }}")[1] for v in ("?i", "?i ?d"))
    assert two["source value"] - one["source value"] == 50_000


@pytest.mark.parametrize("first", range(1, 28, 5))
def test_a_narrow_range_has_its_true_share(first, estimated):
    low, high = f"2024-01-{first:02}", f"2024-01-{first + 3:02}"
    test = f'?d >= "{low}"^^xsd:date && ?d < "{high}"^^xsd:date'
    counted = f"SELECT count(*) FROM sales WHERE day >= '{low}' AND day < '{high}'"
    ((real,),) = by_sql(estimated.root, counted)
    assert real / 1.3 < estimated(f"SELECT * {{ ?s :day ?d FILTER({test}) }}")[0].rows < real * 1.3


def test_the_first_few_of_an_order_are_found_without_sorting_all(estimated):
    query = "SELECT ?a { ?s :amount ?a } ORDER BY ?a"
    assert estimated(query)[1]["row sorted"] == 50_000
    assert 0 < estimated(f"{query} LIMIT 5")[1]["row sorted"] < 500


@pytest.mark.parametrize(("rows", "busy"), [(1000, 1), (3 * GROUP_ROWS, 3), (10**8, 8)])
def test_threads_share_the_work_on_rows_as_far_as_there_are_row_groups(rows, busy):
    shared = on_threads({"query": 1, "row scanned": rows, "test": 24}, threads=8)
    assert (shared["query"], shared["test"]) == (1, 24 / busy)


def test_calibration_finds_a_machines_units_despite_an_outlier():
    random = Random(0)
    real = Metrics({unit: cost * random.uniform(2, 12) for unit, cost in DUCKDB.items()})

    def work():
        return {unit: random.expovariate(50) / DUCKDB[unit] for unit in random.sample([*DUCKDB], 3)}

    runs = [(each := work(), real.seconds(each)) for _ in range(80)]
    fitted = calibrated(DUCKDB, [*runs, (work(), 1000)])
    assert all(0.7 < fitted.seconds(w) / real.seconds(w) < 1.4 for w in (work() for _ in range(50)))


def chosen(present=(), budget=1000, **settings):
    """One slow query, and a quick one. `big` and `small` serve the first; `other` the second."""
    needs = [
        Need("slow", 1, Run(10, 1e9), [Way(("big",), Run(4, 1e9)), Way(("small",), Run(4.3, 0))]),
        Need("quick", 1, Run(0.1, 0), [Way(("other",), Run(0.002, 0))]),
    ]
    holdings = {"big": Holding(900, 50), "small": Holding(100, 0), "other": Holding(850, 0)}
    return Choice(needs, holdings, frozenset(present), Tuning(**settings), budget).best()


def test_goals_decide():
    assert chosen(goals={"query": 1}) == {"big"}
    assert chosen(goals={"latency": 1}) == {"small", "other"}
    assert chosen(goals={"query": 75, "storage": 25}) == {"small"}
    assert chosen(goals={"query": 1, "loading": 1}) == {"small", "other"}
    assert chosen(goals={"storage": 1}) == chosen(budget=99) == set()


def test_a_cost_of_the_users_own():
    goals = {"query": 0.01, "money": 1}
    assert "small" in chosen(goals=goals, costs={"money": {"read_gigabyte": 5}})
    assert not chosen(goals=goals, costs={"money": {"query_second": 1, "stored_gigabyte": 1e9}})


def test_hysteresis_keeps_a_near_tie():
    assert "small" in chosen(["small"], goals={"query": 1}, hysteresis=0.1)
    assert chosen(["small"], goals={"query": 1}, hysteresis=0) == {"big"}
