"""Values that change under the same name."""

import pytest

import bolster
from tests.evolution.scenes import Scene, csv, edited, jsonl, people, renamed, values
from tests.sources.projects import failure, texts, wrapper

slow = pytest.mark.slow
VIEW = "?t :id ?id ; :string ?city ; :integer ?wait"
OLD, NEW, NEXT = people(), people(30), people(60)


def in_ms(records):
    return edited(records, wait=lambda r: r["wait"] * 1000)


def over(root, path="d*.csv", view=VIEW, extra="", first=OLD):
    return Scene(root, wrapper(path, view, extra), {"d1.csv": csv(first)})


def test_a_rescale_fails_queries_until_old_and_new_files_are_read_each_their_way(tmp_path):
    scene = over(tmp_path)
    scene.put("d2.csv", csv(in_ms(NEW)))
    assert "'wait' has numbers about 1,000 times larger" in failure(scene.project, "integer")
    assert len(scene.texts("string")) == 60
    assert scene.check() == {("values-shifted", "wait", None, True)}
    scene.accept()
    scene.put("d0.csv", csv(in_ms(NEXT)))
    assert scene.check() == set()
    assert scene.texts("integer") == values(OLD + NEW + NEXT, "wait")
    scene.put("d1.csv", csv(in_ms(OLD)))
    assert "in d1.csv" in failure(scene.project, "integer")


def test_a_fix_sorts_the_files_that_were_too_small_to_tell(tmp_path):
    scene = over(tmp_path)
    for i, records in enumerate((NEW[:2], in_ms(NEW[2:4]), in_ms(NEW[4:]), in_ms(NEXT[:1])), 2):
        scene.put(f"d{i}.csv", csv(records))
        scene.check()
    scene.accept()
    assert scene.texts("integer") == values(OLD + NEW + NEXT[:1], "wait")


@slow
def test_a_fix_sorts_more_files_than_one_look_compares(tmp_path):
    scene = over(tmp_path)
    for i in range(1, 81):
        records = people(30 * i)
        scene.put(f"d1{i:02}.csv", csv(in_ms(records) if i > 12 else records))
    assert scene.check() == {("values-shifted", "wait", None, True)}
    scene.accept()
    assert scene.texts("integer") == values(people(0, 30 * 81), "wait")


@slow
def test_a_doubted_file_that_is_withdrawn_leaves_no_trace(tmp_path):
    scene = over(tmp_path)
    scene.put("d2.csv", csv(in_ms(NEW)))
    failure(scene.project, "integer")
    (tmp_path / "wrappers/d2.csv").unlink()
    scene.put("d3.csv", csv(NEW))
    assert scene.check() == set()


def test_dismissing_it_trusts_the_data_in_every_process(tmp_path):
    scene = over(tmp_path, "d1.csv")
    scene.put("d1.csv", csv(in_ms(OLD)))
    other = bolster.open(tmp_path)
    failure(other, "integer")
    scene.check()
    scene.project.dismiss(scene.alerts[0]["id"])
    assert texts(other, "integer") == values(in_ms(OLD), "wait")
    scene.put("d1.csv", csv(in_ms(NEW)))
    assert scene.check() == set()


@slow
def test_on_shift_accept_only_tells(tmp_path):
    scene = over(tmp_path, "d1.csv", extra="on_shift: accept")
    scene.put("d1.csv", csv(in_ms(OLD)))
    assert scene.texts("integer") == values(in_ms(OLD), "wait")
    assert scene.check() == {("values-shifted", "wait", None, False)}


@slow
def test_a_rename_with_a_rescale(tmp_path):
    scene = over(tmp_path)
    scene.put("d2.csv", csv(renamed(in_ms(NEW), wait="wait_ms")))
    assert scene.check() == {("column-renamed", "wait", "wait_ms", True)}
    assert not scene.alerts[0]["fix"]["sure"]
    scene.accept()
    assert scene.texts("integer") == values(OLD + NEW, "wait")


@slow
def test_one_appended_time_in_milliseconds(tmp_path):
    timed = edited(OLD + NEW[:1], wait=lambda r: 1_700_000_000 + r["wait"])
    scene = over(tmp_path, first=timed[:-1])
    scene.put("d1.csv", csv(timed[:-1] + in_ms(timed[-1:])))
    assert "in some of its rows" in failure(scene.project, "integer")


@slow
def test_a_serial_number_that_has_grown_is_no_rescale(tmp_path):
    def numbered(count):
        return [{"wait": i + 1} for i in range(count)]

    scene = over(tmp_path, view="?r :integer ?wait", first=numbered(50))
    scene.put("d1.csv", csv(numbered(5000)))
    assert scene.check() == {("values-shifted", None, None, False)}


@pytest.mark.parametrize("file", ["d1.csv", pytest.param("d2.csv", marks=slow)])
def test_swapped_columns(tmp_path, file):
    scene = over(tmp_path, view=VIEW + " ; :long ?rank")
    scene.put(file, csv(renamed(NEW, wait="rank", rank="wait")))
    assert "'rank' has its own" in failure(scene.project, "integer")
    assert scene.check() == {
        ("column-renamed", "wait", "rank", True),
        ("column-renamed", "rank", "wait", True),
    }
    scene.accept()
    assert scene.texts("integer") == values(NEW + OLD * (file == "d2.csv"), "wait")


@slow
def test_a_start_swapped_with_its_end(tmp_path):
    def spans(records):
        return edited(records, rank=lambda r: r["wait"] + 1)

    scene = over(tmp_path, "d1.csv", first=spans(OLD))
    scene.put("d1.csv", csv(renamed(spans(NEW), wait="rank", rank="wait")))
    assert scene.check() == {("column-renamed", "wait", "rank", True)}


def test_nulls_and_row_counts_are_told_until_they_recover(tmp_path):
    scene = over(tmp_path, "d1.csv")
    emptied = edited(OLD, wait=lambda r: r["wait"] if r["rank"] == 1 else "")
    for records, expected in ((emptied, {"wait"}), (NEW, set()), (OLD[:2], {None})):
        scene.put("d1.csv", csv(records))
        assert scene.check() == {("values-shifted", each, None, False) for each in expected}


def days(records, format):
    return edited(records, wait=lambda r: format.format(day=r["wait"] % 28 + 1))


@pytest.mark.parametrize(
    ("feature", "rules", "before", "after", "kind", "meant"),
    [
        (
            "date",
            "formats: '%m/%d/%Y'",
            "3/{day}/2020",
            "3/{day}/20",
            "bad-values",
            "2020-03-{day:02}",
        ),
        pytest.param(
            "date",
            "formats: '%m/%d/%Y'",
            "3/{day}/2020",
            "{day}/3/2020",
            "bad-values",
            "2020-03-{day:02}",
            marks=slow,
        ),
        pytest.param("integer", "", "{day}", "{day}.5", "type-changed", "{day}.5", marks=slow),
        pytest.param("decimal", "", "{day}.5", "${day}.5", "type-changed", "{day}.5", marks=slow),
    ],
)
def test_values_in_another_form(tmp_path, feature, rules, before, after, kind, meant):
    extra = f"columns: {{wait: {{{rules}}}}}"
    scene = over(
        tmp_path, view=f"?t :id ?id ; :{feature} ?wait", extra=extra, first=days(OLD, before)
    )
    old = scene.texts(feature)
    scene.put("d2.csv", csv(days(NEW, after)))
    assert scene.check() == {(kind, "wait", None, True)}
    scene.accept()
    assert scene.texts(feature) == sorted(old + values(days(NEW, meant), "wait"))


@slow
def test_day_and_month_are_never_guessed(tmp_path):
    scene = over(tmp_path, "d1.csv", "?r :date ?wait", first=days(OLD, "2020-03-{day:02}"))
    scene.put("d1.csv", csv(days(OLD, "03/04/21")))
    assert scene.check() == {("bad-values", "wait", None, True)}
    assert scene.alerts[0]["fix"] is None


def test_bad_values_and_keys(tmp_path):
    scene = over(tmp_path, "d1.csv")
    odd = [NEW[0] | {"wait": "N/A"}, NEW[1] | {"id": ""}, OLD[0] | {"city": "Rome"}]
    scene.put("d1.csv", csv(OLD + odd))
    others = {("key-missing", "id", None, True), ("key-repeated", "id", None, False)}
    assert scene.check() == {("bad-values", "wait", None, True), *others}
    scene.project.accept(next(each for each in scene.alerts if each["fix"])["id"])
    assert scene.check() == others


@slow
def test_numbers_that_become_strings_are_a_notice(tmp_path):
    scene = Scene(tmp_path, wrapper("d.jsonl", VIEW), {"d.jsonl": jsonl(OLD)})
    scene.put("d.jsonl", jsonl(edited(OLD, wait=lambda r: str(r["wait"]))))
    assert scene.check() == {("type-changed", "wait", None, False)}


@slow
def test_a_file_that_two_versions_fit(tmp_path):
    scene = over(tmp_path, view="?r :string ?city", extra="source: s")
    scene.put("v.yaml", wrapper("d*.csv", "?r :integer ?wait", "source: s"))
    assert scene.check() == {("file-unmatched", None, None, True)}


@slow
def test_an_object_that_becomes_a_value_is_not_read_as_null(tmp_path):
    declared = wrapper("d.jsonl", "?r :integer ?n", "attributes: {n: a.n}")
    scene = Scene(tmp_path, declared, {"d.jsonl": jsonl([{"a": {"n": 1}}])})
    scene.put("d.jsonl", jsonl([{"a": 1}]))
    assert "no column 'a.n'" in failure(scene.project, "integer")
    assert scene.check() == {("column-removed", "a.n", None, True)}
