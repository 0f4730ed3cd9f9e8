"""Ordinary changes that must fail no query, beside the like ones that must."""

import random

import pytest

from tests.evolution.scenes import Scene, csv, jsonl, values
from tests.sources.projects import failure, wrapper
from tests.support import run

slow = pytest.mark.slow
VIEW = "?r :integer ?a ; :long ?b"
chance = random.Random(5)
SKEWED = [int(chance.lognormvariate(5, 2.5)) + 1 for _ in range(3000)]


def table(a, b=None):
    return [{"a": x, "b": y} for x, y in zip(a, b or [7] * len(a), strict=True)]


def between(low, high):
    return [chance.randint(low, high) for _ in range(30)]


HONEST = {
    "later ids": (table(range(1, 51)), table(range(1500, 1550))),
    "ids that start again": (table(range(60_000, 60_030)), table(range(1000, 1030))),
    "a batch's number": (table([1] * 30), table([10] * 30)),
    "a batch's minute": (table([59] * 30), table([1] * 30)),
    "growth from small counts": (table(between(1, 3)), table(between(90, 260))),
    "other round prices": (table([5, 10, 15, 20, 25] * 6), table([100, 150, 200, 250] * 8)),
    "sorted": (table(SKEWED), table(sorted(SKEWED, reverse=True))),
    "sorted the other way": (table(sorted(SKEWED)), table(sorted(SKEWED, reverse=True))),
    "filtered": (table(SKEWED), table([each for each in SKEWED if each > 3000])),
    "counts of all sizes grow": (table(SKEWED[:40]), table([57 * n + 13 for n in SKEWED[40:80]])),
    "one grows into another's size": (
        table([2, 3, 4, 5, 6] * 6, between(20, 60)),
        table(between(20, 60), between(150, 400)),
    ),
    "one overtakes another": (
        table(between(100, 200), between(210, 400)),
        table(between(300, 500), between(150, 290)),
    ),
}
RESCALED = {
    "ids": (range(1, 51), range(51_000, 101_000, 1000)),
    "small counts": ([1, 2, 3] * 10, [60, 120, 180] * 10),
    "a constant": ([30] * 30, [30_000] * 30),
    "finer measures": (between(20, 90), between(20_000, 90_000)),
    "appended rows": (SKEWED[:400], [*SKEWED[:400], *(10**6 * each for each in SKEWED[400:420])]),
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_numbers_fail_no_query(tmp_path, name):
    before, after = HONEST[name]
    scene = Scene(tmp_path, wrapper("d.csv", VIEW), {"d.csv": csv(before)})
    scene.put("d.csv", csv(after))
    assert scene.texts("integer") == values(after, "a")


@pytest.mark.parametrize("name", RESCALED)
def test_a_new_unit_does(tmp_path, name):
    before, after = map(table, RESCALED[name])
    scene = Scene(tmp_path, wrapper("d.csv", VIEW), {"d.csv": csv(before)})
    scene.put("d.csv", csv(after))
    assert "times larger" in failure(scene.project, "integer")


def test_numbers_are_compared_as_the_wrapper_reads_them(tmp_path):
    numbers, declared = between(1000, 9000), wrapper("d.csv", VIEW, read="decimal_mark: ','")
    scene = Scene(tmp_path, declared, {"d.csv": csv(table(numbers))})
    scene.put("d.csv", csv(table([f"{each:,}".replace(",", ".") for each in numbers])))
    assert scene.texts("integer") == values(table(numbers), "a")
    scene.put("d.csv", csv(table([f"{each:,}.000".replace(",", ".") for each in numbers])))
    assert "1,000 times larger" in failure(scene.project, "integer")


def test_files_that_disagree_on_the_decimal_mark_have_bad_values(tmp_path):
    scene = Scene(tmp_path, wrapper("d*.csv", "?r :decimal ?a"), {"d1.csv": "a;b\n1.5;x\n"})
    scene.put("d2.csv", "a;b\n2,5;x\n")
    assert scene.check() == {("bad-values", "a", None, True)}


def events(count, start, **every):
    """Each key is in every so many records."""
    numbers = range(start, start + count)
    return [{"a": 0} | {k: i + 3 for k, n in every.items() if i % n == 0} for i in numbers]


def over_events(root, records):
    declared = wrapper("d*.jsonl", VIEW, "columns: {b: {optional: true}}")
    return Scene(root, declared, {"d1.jsonl": jsonl(records)})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (events(20, 0, b=5), events(20, 20, retries=7)),
        (events(1, 0, b=1), events(1, 900, retries=1)),
        (events(3, 0, b=1), [*events(2, 3, b=1), {"a": 0, "retries": 2}]),
        (events(20, 0, b=1), [*events(15, 0, b=1), *[{"a": 0, "status": 500}] * 5]),
    ],
    ids=["sparse", "one record a file", "tiny files", "errors in place of results"],
)
def test_keys_that_come_and_go_are_only_new(tmp_path, before, after):
    scene = over_events(tmp_path, before)
    scene.put("d2.jsonl", jsonl(after))
    assert scene.texts("long") == values([each for each in before + after if "b" in each], "b")
    assert {(kind, breaking) for kind, _, _, breaking in scene.check()} == {("column-added", False)}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (events(2, 0, b=1), events(2, 0, retries=1)),
        (events(20, 0, b=5), events(20, 20, b_value=5)),
        (events(200, 0, b=5), events(200, 2, retries=5)),
    ],
    ids=["its values", "its name", "many like values"],
)
def test_a_rare_key_is_renamed_if_more_than_chance_tells(tmp_path, before, after):
    scene = over_events(tmp_path, before)
    scene.put("d2.jsonl", jsonl(after))
    assert "has no column 'b'" in failure(scene.project, "long")


@slow
def test_the_message_s_commands_work_without_a_server(tmp_path):
    before, after = map(table, RESCALED["a constant"])
    scene = Scene(tmp_path, wrapper("d.csv", VIEW), {"d.csv": csv(before)})
    scene.put("d.csv", csv(after))
    said = failure(scene.project, "integer")
    assert all(each in said for each in ("bolster check", "alerts dismiss ID", "on_shift: accept"))
    assert run("check", cwd=tmp_path).returncode == 3
    assert run("alerts", "dismiss", 1, cwd=tmp_path).returncode == 0
    assert scene.texts("integer") == values(after, "a")
