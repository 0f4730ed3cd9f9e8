"""Refreshing from new files alone, and the cases in which that would be wrong."""

import errno
from contextlib import contextmanager
from random import Random

import pytest

from bolster.sources import inspect
from tests.materializations.lab import Lab
from tests.materializations.sales import bag, filled, sales_wrapper
from tests.support import make_project, write

SALES = "?s :kind «kind» ; :amount ?amount ; :weight ?weight ; :shop ?shop"
TOTALS = f"SELECT (AVG(?amount) AS ?mean) (MIN(?amount) AS ?least) {{ {SALES} }}"


def refreshed(lab, sales, template, change):
    """Whether it was refreshed from the new files alone. The answers must be right either way."""
    texts = [filled(template, Random(seed)) for seed in range(8)]
    entry = lab.keep(texts)
    change(sales)
    assert not lab.store.is_fresh(lab.runtime, entry)
    assert bag(lab.body(texts[0])) == sales.expected(texts[0])
    assert not lab.used
    entry = lab.build(entry.option)
    for text in set(texts):
        assert bag(lab.body(text)) == sales.expected(text)
        assert lab.used
    assert lab.files() == [entry.file]
    return entry.incremental


def add_file(sales):
    sales.add_sales("sales", 20)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("template", "is_incremental"),
    [
        (TOTALS, True),
        (f"SELECT ?s ?city {{ {SALES} OPTIONAL {{ ?shop :city ?city }} }}", True),
        (f"SELECT (SUM(?weight) AS ?sum) {{ {SALES} }}", False),
        (f"SELECT (COUNT(DISTINCT ?shop) AS ?n) {{ {SALES} }}", False),
        ("SELECT (COUNT(*) AS ?n) { ?s :kind «kind» ; :day ?d . ?t :day ?d }", False),
        ("SELECT ?shop { ?shop :city «city» MINUS { ?s :shop ?shop ; :units 5 } }", False),
    ],
)
def test_only_results_that_add_up_are_refreshed_so(template, is_incremental, lab, sales):
    assert refreshed(lab, sales, template, add_file) == is_incremental


def add_wider_numbers(sales):
    sales.write("sales/0.csv", [sales.draw_sale() | {"amount": "123456789012345.0000001"}])


def repeat_a_row(sales):
    sales.write("sales/again.csv", next(r for f, r in sales.files.items() if "sales" in f))


def replace_a_file(sales):
    add_file(sales)
    sales.remove(min(name for name in sales.files if "sales" in name))


@pytest.mark.parametrize(
    ("change", "is_incremental"),
    [(add_wider_numbers, True), (repeat_a_row, False), (replace_a_file, False)],
)
def test_only_new_rows_are_added_so(change, is_incremental, lab, sales):
    assert refreshed(lab, sales, TOTALS, change) == is_incremental


@contextmanager
def failing_to_stage(is_failing):
    """For a reason that passes, while the files stay as they are."""
    staged = inspect._staged

    def stage(reading, batch, *rest):
        if is_failing([file.name for file in batch]):
            raise OSError(errno.EMFILE, "Too many open files")
        return staged(reading, batch, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inspect, "_staged", stage)
        yield


def test_a_file_that_could_not_be_staged_does_not_count_as_kept(lab, sales):
    text = filled(TOTALS, Random(0))
    option = lab.keep([filled(TOTALS, Random(seed)) for seed in range(8)]).option
    missed = sales.add_sales("sales", 20)
    with failing_to_stage(lambda names: missed in names):
        lab.build(option)
    add_file(sales)
    lab.build(option)
    assert bag(lab.body(text)) == sales.expected(text)
    assert lab.used


def test_new_files_that_cannot_be_staged_alone_are_not_left_out(lab, sales):
    text = filled(TOTALS, Random(0))
    option = lab.keep([filled(TOTALS, Random(seed)) for seed in range(8)]).option
    new = sales.add_sales("sales", 20)
    with failing_to_stage(lambda names: names == [new]):
        lab.build(option)
    assert bag(lab.body(text)) == sales.expected(text)
    assert lab.used


def test_a_wrapper_that_dedupes_is_read_again(lab, sales):
    wrapper = sales_wrapper("sales", "dedupe: {by: [saleId]}\n")
    (sales.root / "wrappers/sales.yaml").write_text(wrapper)
    assert not refreshed(lab, sales, TOTALS, add_file)


def test_a_new_file_that_settles_how_the_old_ones_are_read(tmp_path):
    ontology = ":day a owl:DatatypeProperty ; rdfs:range xsd:date ."
    wrapper = "read: {path: d/*.csv}\non_bad_value: skip\nview: '?r :day ?day .'"
    make_project(tmp_path, ontology, {"w.yaml": wrapper, "d/a.csv": "day\n01/02/2020\n"})
    lab, text = Lab(tmp_path), "SELECT ?d (COUNT(*) AS ?n) { ?r :day ?d } GROUP BY ?d"
    entry = lab.keep([text])
    write(tmp_path, {"wrappers/d/b.csv": "day\n13/02/2020\n"})
    assert not lab.build(entry.option).incremental
    write(tmp_path, {"wrappers/d/c.csv": "day\n01/02/2020\n"})
    assert lab.build(entry.option).incremental
    assert lab.values(text) == [("2020-02-01", "2"), ("2020-02-13", "1")]
    assert lab.used
