import pytest

from tests.sources.projects import failure, pairs, project, texts, wrapper
from tests.support import rows, write

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

VIEW = "?r :string ?name ; :integer ?n"
A, B = '{"name": "a", "n": 1}', '{"n": 2, "name": "b"}'


@pytest.fixture(scope="module")
def put(tmp_path_factory):
    projects = {}
    for suffix in ("json", "jsonl"):
        root = tmp_path_factory.mktemp(suffix)
        projects[suffix] = root, project(root, {"w.yaml": wrapper(f"d.{suffix}", VIEW)})

    def replace(suffix, content):
        root, opened = projects[suffix]
        write(root, {f"wrappers/d.{suffix}": content.encode()})
        return opened

    return replace


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
@pytest.mark.parametrize(
    "content",
    [
        f"[{A},\n{B}]",
        f"{A}\n{B}",
        f"\ufeff{A}\r\n\r\n{B}\r\n",
        f"{A}\r{B}\r",
        f'{A}\n{{"Name": "b", "N": "2", "more": [1.5]}}',
    ],
)
def test_the_same_records_saved_differently(put, suffix, content):
    assert pairs(put(suffix, content)) == [("a", 1), ("b", 2)]


@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [
        ("json", f"[{A}, {B[:-5]}", "not valid JSON"),
        ("json", f"[{A}, {B}", "not valid JSON"),
        ("json", f"[{A},", "not valid JSON"),
        ("json", f"[{A}]\n[{B}]", "not valid JSON"),
        ("json", f"{A}\n{B[:-5]}", "not valid JSON"),
        ("json", f"[{A}, 3]", "record 2"),
        ("json", f"[{A}, null]", "record 2"),
        ("json", f'{{"data": [{A}]}}', "no column 'name'. It has: data"),
        ("json", "", "it is empty"),
        ("jsonl", f"{A}\n{B[:-5]}", "record 2"),
        ("jsonl", f"{A}\n{B[:-1]}\n{A}\n", "record 2"),
        ("jsonl", f"{A}{B}\n", "record 1"),
        ("jsonl", '{"name": "a", "name": "b", "n": 1}', "distinct keys"),
        ("jsonl", '{"nom": "a", "n": 1}', "no column 'name'"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(put, suffix, content, cause):
    assert cause in failure(put(suffix, content), "string")


def test_no_records(put):
    assert pairs(put("json", "[]")) == pairs(put("jsonl", "")) == []


def test_records_of_differing_shape(put):
    opened = put("json", '[{"name": "a", "tags": []}, {}, {"n": 7, "x": {"name": "no"}}]')
    assert (texts(opened, "string"), texts(opened, "integer")) == (["a"], ["7"])


def test_a_key_first_seen_in_record_30_001(put):
    assert pairs(put("jsonl", '{"name": "a"}\n' * 30_000 + B)) == [("b", 2)]


def test_keys_that_differ_in_case_within_a_record_stay_apart(put):
    opened = put("jsonl", '{"name": "a", "Name": "x", "n": 1}\n{"Name": "y", "n": 2}')
    assert texts(opened, "string") == ["a"]


def test_nested_fields_and_odd_keys(tmp_path):
    attributes = """attributes: {a: at.lat, b: '"a/b~c"', c: "json_extract(tags, '$[1]')"}"""
    record = '{"at": {"lat": 0.12345678901234567891}, "a/b~c": "x", "tags": [1, 2]}'
    view = "?r :decimal ?a ; :string ?b ; :integer ?c"
    opened = project(tmp_path, {"w.yaml": wrapper("d.json", view, attributes), "d.json": record})
    found = [texts(opened, feature) for feature in ("decimal", "string", "integer")]
    assert found == [["0.12345678901234567891"], ["x"], ["2"]]


def test_a_bad_line_is_skipped_alone(tmp_path):
    text = wrapper("d.jsonl", VIEW, "on_bad_row: skip")
    opened = project(tmp_path, {"w.yaml": text, "d.jsonl": f'{A}\n{{"name": \n{B}\n'})
    result = opened.query("SELECT ?a { ?r :string ?a } ORDER BY ?a")
    assert rows(result) == [("a",), ("b",)] and "record 2" in result.left_out[0]
