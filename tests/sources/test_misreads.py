"""Ordinary files and wrappers where a plausible reading gives a wrong total."""

import io
import json

import openpyxl
import pytest

from bolster.errors import InvalidInput
from bolster.sources import json_arrays
from tests.sources.projects import failure, pairs, project, texts, wrapper
from tests.sources.test_formats import workbook
from tests.support import write

VIEW = "?r :string ?name ; :integer ?n"


def over(root, path, content, view=VIEW, extra=""):
    return project(root, {"w.yaml": wrapper(path, view, extra), path: content})


def test_a_forgotten_view(tmp_path):
    files = {"w.yaml": "# Sales\nread: {path: d.csv}", "d.csv": "n\n1\n"}
    with pytest.raises(InvalidInput, match="has no view") as caught:
        pairs(project(tmp_path, files))
    assert (caught.value.file, caught.value.line) == ("wrappers/w.yaml", 2)
    assert pairs(project(tmp_path, files | {"w.yaml": "read: {path: d.csv}\nview: none"})) == []


def test_xml_text_with_markup_and_a_nested_field_as_text(tmp_path):
    content = "<r><i><name>A <b>big</b> day</name><a><zip>12345</zip></a></i></r>"
    opened = over(tmp_path, "d.xml", content, extra='attributes: {n: "left(a.zip, 2)"}')
    assert pairs(opened) == [("A big day", 12)]


def test_an_attribute_has_one_name_in_all_records(tmp_path):
    content = '<r><p id="1"/><p id="2"><id>e2</id></p></r>'
    extra = """attributes: {name: id, n: '"@id"'}"""
    opened = over(tmp_path, "d.xml", content, extra=extra)
    assert (texts(opened, "integer"), texts(opened, "string")) == (["1", "2"], ["e2"])


def test_an_optional_field_of_a_list_is_not_dropped(tmp_path):
    content = '[{"h": [{"z": 1}, {"z": 2}]}, {"h": {"c": 1}}]'
    extra = "attributes: {z: h.z}\ncolumns: {h.z: {optional: true}}"
    opened = over(tmp_path, "d.json", content, "?r :string ?z", extra)
    assert "not a single value" in failure(opened, "string")


def test_merged_labels_repeat_and_merged_amounts_do_not(tmp_path):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in ([], ["name", "n", "fee"], ["a", 1, 10], [None, 2], [], ["b", 4], [None, 8]):
        book.active.append([None, *row])
    book.active.merge_cells("B3:B5")
    book.active.merge_cells("D3:D4")
    book.save(out)
    opened = over(tmp_path, "d.xlsx", out.getvalue(), VIEW + " ; :int ?fee")
    assert pairs(opened) == [("a", 1), ("a", 2), ("b", 4)]
    assert texts(opened, "int") == ["10"]


def test_a_note_under_a_sheet_is_no_row(tmp_path):
    content = workbook(a=[["name", "n"], [], ["No count"], ["a", 1], [], ["Source: our books"]])
    assert "Source: our books" in failure(over(tmp_path, "d.xlsx", content), "string")
    opened = over(tmp_path, "d.xlsx", content, extra="on_bad_row: skip")
    with pytest.warns(match="Left out"):
        assert texts(opened, "string") == ["No count", "a"]


def test_a_title_as_wide_as_the_table(tmp_path):
    assert pairs(over(tmp_path, "d.csv", "Staff,as of May\n\nname,n\na,1\n")) == [("a", 1)]


@pytest.mark.parametrize(
    "end", ["Summe;;12", ";Total;12", "Total;;12\nSource: us;;", "TOTAAL:;;12"]
)
def test_a_row_of_totals(tmp_path, end):
    content = f"i;name;total\nx;a;5\ny;b;7\n{end}\n"
    opened = over(tmp_path, "d.csv", content, "?r :integer ?total", "where: total > 0")
    assert "it is the total" in failure(opened, "integer")


@pytest.mark.parametrize("chunk", [1, 2, 3, 7, 1000])
def test_an_array_is_cut_out_as_written(monkeypatch, chunk):
    monkeypatch.setattr(json_arrays, "_CHUNK", chunk)
    elements = ['{"a": "],\\"", "b": 1.10}', "12345.50e+10", "null", '[{"é": []}]']
    text = ' {"n": -1.5, "x": {"b": [1]}, "A" : {"b": [ ' + " , ".join(elements) + ']}, "z": []}\n'
    out = io.StringIO()
    assert json_arrays.split_array(io.StringIO(text), ["a", "b"], out) == len(elements[0])
    assert out.getvalue().splitlines() == [f"[{each}]" for each in elements]
    for other in (text[:-3], text + text, '{"a": {"b": [], "b": []}}', '{"a": {"b": {}}}'):
        assert json_arrays.split_array(io.StringIO(other), ["a", "b"], out) is None


def test_a_node_of_both_a_record_and_its_elements_must_say_which(tmp_path):
    items = [{"s": "a", "q": 5}, {"s": "b", "q": 5}, {"s": "c", "q": 1}]
    content = json.dumps([{"c": "x", "items": items}])
    view, extra = VIEW + " ; :any ?c", "unnest: {i: items}\nattributes: {name: i.s, n: i.q}"
    with pytest.raises(InvalidInput, match="both the record and each 'i'"):
        pairs(over(tmp_path, "d.json", content, view, extra))
    opened = over(tmp_path, "d.json", content, view, extra + '\nnodes: {r: {blank: "{i._record}"}}')
    assert pairs(opened) == [("a", 5), ("b", 5), ("c", 1)]


def test_a_kept_row_keeps_its_linked_node(tmp_path):
    view = "?p :id ?k ; :link ?r . ?r :integer ?n ; :string ?c ; :any ?d"
    extra = "joins: {l: {wrapper: l, using: k, on_miss: keep}}\nattributes: {c: l.c, d: l.d}"
    files = {"w.yaml": wrapper("d.csv", view, extra), "d.csv": "k,n\n1,5\n2,7\n"}
    files |= {"l.yaml": "read: {path: l.csv}", "l.csv": "k,c,d\n1,x,y\n"}
    assert texts(project(tmp_path, files), "integer") == ["5", "7"]


def test_dedupe_does_not_sort_days_as_text(tmp_path):
    content = json.dumps([{"k": 1, "n": 5, "u": "01/02/2024"}, {"k": 1, "n": 7, "u": "25/01/2024"}])
    view, extra = "?r :integer ?n", "dedupe: {by: k, order_by: u}"
    assert "does not sort" in failure(over(tmp_path, "d.json", content, view, extra), "integer")
    extra += '\ncolumns: {u: {formats: "%d/%m/%Y"}}'
    assert texts(over(tmp_path, "d.json", content, view, extra), "integer") == ["5"]


def test_dedupe_spans_schema_versions(tmp_path):
    rule = "source: s\ndedupe: {by: name, order_by: u}"
    files = {
        "old.yaml": wrapper("d*.csv", VIEW, rule),
        "new.yaml": wrapper("d*.csv", VIEW, rule + "\nattributes: {n: m}"),
        "d1.csv": "name,n,u\na,1,9\nb,2,10\nc,3,1\nd,4,1\n",
        "d2.csv": "name,m,u\na,10,10\nb,20,9\nc,30,1\n",
    }
    opened = project(tmp_path, files)
    assert pairs(opened) == [("a", 10), ("b", 2), ("c", 30), ("d", 4)]
    write(tmp_path, {"wrappers/d2.csv": "name,m,u\nd,40,2\n"})
    assert pairs(opened) == [("a", 1), ("b", 2), ("c", 3), ("d", 40)]
