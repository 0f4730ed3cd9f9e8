import pytest

from tests.sources.projects import failure, pairs, project, texts, wrapper
from tests.support import rows, write

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

VIEW = "?r :string ?name ; :integer ?n"
SAME_TABLE = {
    "plain": b"name,n\na,1\nb,2\n",
    "reordered": b"n,name\n1,a\n2,b",
    "column inserted": b"name,new,n\na,9,1\nb,9,2\n",
    "byte-order mark": b"\xef\xbb\xbfname,n\r\na,1\r\nb,2\r\n",
    "blank header cell": b",name,n\n0,a,1\n1,b,2\n",
    "old Mac line ends": b"name,n\ra,1\rb,2\r",
    "mixed line ends": b"name,n\r\na,1\nb,2\r\n",
    "mixed the other way": b"name,n\na,1\r\nb,2\n",
    "semicolons": b"name;n\na;1\nb;2\n",
    "tabs": b"name\tn\na\t1\nb\t2\n",
    "padded title": b"Report,\n,\nname,n\na,1\nb,2\n",
    "space after commas": b"n, name\n1, a\n2, b\n",
    "header in capitals": b" Name ,N\na,1\nb,2\n",
    "empty rows": b"name,n\n\na,1\n,\n  \nb,2\n\n",
    "quoted": b'"name","n"\n"a","1"\n"b","2"\n',
}
REFUSED = {
    "short row": (b"name,n\na,1\nb\n", "line 3: 'b' has fewer"),
    "long row": (b"name,n\na,1\nb,2,3\n", "line 3: 'b,2,3' has more"),
    "footer": (b"name,n\na,1\n\n1 row selected\n", "line 4"),
    "open quote": (b'name,n\n"a,1\nb,2\n', "quote"),
    "cut off in a quote": (b'n,name\n1,a\n2,"b', "quote"),
    "header again": (b"name,n\na,1\n\xef\xbb\xbfname,n\nb,2\n", "row 2: the header is repeated"),
    "another table first": (b"nom,m\na,1\nname,n\nb,2\n", "no column 'name'"),
    "a value like the header": (b"nom,m\na,1\nname,2\n", "no column 'name'"),
    "no header": (b"a,1\n", "no column 'name'"),
    "column twice": (b"name,name,n\na,b,1\n", "2 columns named 'name'"),
    "empty": (b"", "it is empty"),
    "windows-1252": ("name,n\né,1\n".encode("cp1252"), "read.encoding"),
    "late windows-1252": (b"name,n\n" + b"a,1\n" * 9000 + b"\xe9,1\n", "read.encoding"),
    "utf-16": ("name,n\na,1\n".encode("utf-16-be"), "read.encoding"),
}


@pytest.fixture(scope="module")
def put(tmp_path_factory):
    """Replaces the one data file of a project, and gives the project."""
    root = tmp_path_factory.mktemp("csv")
    opened = project(root, {"w.yaml": wrapper("d.csv", VIEW)})
    return lambda content: write(root, {"wrappers/d.csv": content}) and opened


@pytest.mark.parametrize("name", SAME_TABLE)
def test_the_same_table_saved_differently(put, name):
    assert pairs(put(SAME_TABLE[name])) == [("a", 1), ("b", 2)]


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_file_is_refused_with_its_cause(put, name):
    content, cause = REFUSED[name]
    message = failure(put(content), "string")
    assert message.startswith("Wrapper w: d.csv") and cause in message


def test_marks_inside_values(put):
    opened = put(b'name,n\na;b;c,1\n#d,2\n"e,""f""\r\ng",3\n5" nail,4\n\\N,5\n')
    expected = [("a;b;c", 1), ("#d", 2), ('e,"f"\r\ng', 3), ('5" nail', 4), ("\\N", 5)]
    assert pairs(opened) == sorted(expected)


def test_a_bad_value_far_down_is_found(put):
    message = failure(put(b"name,n\n" + b"a,1\n" * 30_000 + b"b,1.7\n"), "integer")
    assert "row 30001: column 'n' has '1.7'" in message


def test_equal_rows_count_twice(put):
    assert pairs(put(b"name,n\na,1\na,1\n")) == [("a", 1), ("a", 1)]


def test_an_empty_cell_states_nothing_and_leaves_integers_whole(put):
    opened = put(b"name,n\na,\nb,7\n")
    assert (texts(opened, "string"), texts(opened, "integer")) == (["a", "b"], ["7"])


@pytest.mark.parametrize(
    ("path", "read", "content"),
    [
        ("d.csv", "encoding: windows-1252", "name,n\n€é,1\n".encode("cp1252")),
        ("d.csv", "encoding: utf-16", "\ufeffname,n\n€é,1\n".encode("utf-16-be")),
        ("d.tsv", "", "name\tn\n€é\t1\n".encode()),
        ("d.dat", "format: csv, delimiter: ':'", "name:n\n€é:1\n".encode()),
    ],
)
def test_read_options(tmp_path, path, read, content):
    opened = project(tmp_path, {"w.yaml": wrapper(path, VIEW, read=read), path: content})
    assert pairs(opened) == [("€é", 1)]


def test_skipped_rows_are_reported(tmp_path):
    files = {"w.yaml": wrapper("d.csv", VIEW, "on_bad_row: skip"), "d.csv": "name,n\nx\na,1\ny\n"}
    result = project(tmp_path, files).query("SELECT ?a { ?r :string ?a }")
    assert rows(result) == [("a",)]
    assert "line 2" in result.left_out[0] and "1 more row" in result.left_out[0]


def test_date_format_is_for_every_date_column(tmp_path):
    text = wrapper("d.csv", "?r :date ?a, ?b", read="date_format: '%d/%m/%Y'")
    opened = project(tmp_path, {"w.yaml": text, "d.csv": "a,b\n01/02/2020,13/02/2020\n"})
    assert texts(opened, "date") == ["2020-02-01", "2020-02-13"]
