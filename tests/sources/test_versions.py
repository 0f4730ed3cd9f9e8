"""Schema versions that share a glob."""

import pytest

from tests.sources.projects import failure, parquet, project, texts, wrapper
from tests.support import rows, write

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

OLD = wrapper("*.csv", "?r :string ?name ; :integer ?n", "source: s")
FULLER = wrapper("*.csv", "?r :string ?name ; :integer ?n ; :decimal ?price", "source: s")
RENAMED = wrapper("*.csv", "?r :string ?title ; :integer ?n", "source: s")
FILES = {"1.csv": "name,n\na,1\n", "2.csv": "name,n,price\nb,2,0.5\n", "3.csv": "title,n\nc,3\n"}
READERS = [(1, "old"), (2, "fuller"), (3, "renamed")]


@pytest.fixture
def with_file(tmp_path):
    wrappers = {"old.yaml": OLD, "fuller.yaml": FULLER, "renamed.yaml": RENAMED}
    opened = project(tmp_path, {**FILES, **wrappers})
    opened.status()
    return lambda content: write(tmp_path, {"wrappers/new.csv": content}) and opened


def readers(opened):
    found = rows(opened.query("SELECT ?n ?g { GRAPH ?g { ?r :integer ?n } }"))
    return sorted((n, graph.rpartition(":")[2]) for n, graph in found)


def test_each_file_is_read_by_exactly_one_version(with_file):
    assert readers(with_file("n,price,name\n4,1,d\n")) == [*READERS, (4, "fuller")]


def test_a_column_inserted_in_the_middle(with_file):
    assert readers(with_file("name,extra,n,price\nd,x,4,1\n")) == [*READERS, (4, "fuller")]


def test_a_header_only_file_changes_nothing(with_file):
    assert readers(with_file("name,title,n\n")) == READERS


def test_a_tie(with_file):
    message = failure(with_file("name,title,n\nd,e,4\n"), "integer")
    assert "new.csv fits old and renamed equally well" in message


def test_no_fit(with_file):
    opened = with_file("label,n\nd,4\n")
    assert "new.csv fits no version of the source s" in failure(opened, "integer")
    assert texts(opened, "integer", partial=True) == ["1", "2", "3"]


def test_a_fit_that_may_hide_a_rename(with_file):
    opened = with_file("name,n,cost\nd,4,0.7\n")
    assert "'cost' may be 'price' renamed" in failure(opened, "decimal")
    assert texts(opened, "integer") == ["1", "2", "3", "4"]


def test_a_rename_is_suspected_in_a_file_that_was_there_at_registration(tmp_path):
    files = {"2.csv": FILES["2.csv"], "1.csv": FILES["1.csv"], "4.csv": "name,n,cost\nd,4,0.7\n"}
    opened = project(tmp_path, {**files, "old.yaml": OLD, "fuller.yaml": FULLER})
    assert "'cost' may be 'price' renamed" in failure(opened, "decimal")


def test_a_new_version_takes_its_files_from_the_old(tmp_path):
    opened = project(tmp_path, {"1.csv": FILES["1.csv"], "2.csv": FILES["2.csv"], "old.yaml": OLD})
    assert readers(opened) == [(1, "old"), (2, "old")]
    write(tmp_path, {"wrappers/fuller.yaml": FULLER})
    assert readers(opened) == READERS[:2]
    (tmp_path / "wrappers/fuller.yaml").unlink()
    assert readers(opened) == [(1, "old"), (2, "old")]
    assert not (tmp_path / ".bolster/staged/fuller").exists()


@pytest.mark.parametrize(
    ("suffix", "first", "second"),
    [
        ("json", '[{"name": "a", "n": 1}]', '[{"name": "b", "n": 2}, {"price": 1}]'),
        ("parquet", parquet(name=["a"], n=[1]), parquet(name=["b"], n=[2], price=[1])),
    ],
    ids=["json", "parquet"],
)
def test_other_formats(tmp_path, suffix, first, second):
    wrappers = {"old.yaml": OLD, "fuller.yaml": FULLER}
    files = {name: text.replace("csv", suffix) for name, text in wrappers.items()}
    opened = project(tmp_path, {**files, f"1.{suffix}": first, f"2.{suffix}": second})
    assert readers(opened) == READERS[:2]
