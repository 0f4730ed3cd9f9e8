"""How one value is parsed. Each case is a column, so each also shows that the others do no harm."""

import csv
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

import bolster
from tests.sources.projects import failure, parquet, texts
from tests.support import make_project

BAD = object()
LONG = "12345678901234567.123456789012345678901"
# The range, the text, its lexical form as a value, and the column's rules.
TEXT = [
    *[("string", text, text) for text in ("007", "NO", "1.50", " a ", "2020-1-2", "NULL", "a\nb")],
    ("integer", "007", "7"),
    ("integer", " +7 ", "7"),
    ("integer", "7.0", "7"),
    *[("integer", str(n), str(n)) for n in (2**63 - 1, -(2**63), 2**64, 10**38 - 1)],
    *[("integer", text, BAD) for text in ("1.5", "1_000", "0x10", "1,000", "7.000", "1" * 39)],
    ("int", "2147483648", BAD),
    ("long", str(2**63), BAD),
    ("long", str(2**63 - 1), str(2**63 - 1)),
    ("decimal", LONG, LONG),
    ("decimal", "-0.10", "-0.1"),
    ("decimal", ".5", "0.5"),
    ("decimal", "1.5e3", "1500"),
    ("decimal", "12345e-7", "0.0012345"),
    *[
        ("decimal", text, BAD)
        for text in (LONG + "2", "1,500", "1,5,5", "NaN", "1e-99999999999999999999")
    ],
    ("double", "0.1", "0.1"),
    ("double", "-inf", "-INF"),
    *[("double", text, BAD) for text in ("1e999", "1_0", "0x10")],
    *[("boolean", text, "true") for text in ("1", "TRUE", "yes")],
    ("boolean", "false", "false"),
    ("boolean", "2", BAD),
    *[("date", text, "2020-02-01") for text in ("2020-02-01", "20200201", "1 Feb 2020")],
    *[("date", text, BAD) for text in ("01/02/2020", "2020-02-30", "2020-02-01 10:00", "epoch")],
    ("date", "01/02/2020", "2020-02-01", "{formats: '%d/%m/%Y'}"),
    ("date", "01/02/20", "2020-01-02", "{formats: ['%m/%d/%Y', '%m/%d/%y']}"),
    ("date", "2020-02-01", "2020-01-02", "{formats: '%Y-%d-%m'}"),
    ("dateTime", "2020-01-01T00:00:00Z", "2020-01-01T00:00:00Z"),
    ("dateTime", "2020-01-01 00:30:00.250", "2020-01-01T00:30:00.25"),
    ("dateTime", "2020-01-01T00:30:00+05:30", "2020-01-01T00:30:00+05:30"),
    ("dateTime", "2020-01-01 00:30-0330", "2020-01-01T00:30:00-03:30"),
    ("dateTime", "2020-01-01T00:00:00.1234567Z", BAD),
    ("dateTime", "2020-01-01T00:00:00+14:30", BAD),
    ("dateTime", "2020-07-01 12:00", "2020-07-01T12:00:00+02:00", "{timezone: Europe/Madrid}"),
    ("dateTime", "2020-01-01 12:00:00", "2020-01-01T12:00:00-05:00", "{timezone: '-05:00'}"),
    ("dateTime", "2020-01-01T12:00:00Z", "2020-01-01T12:00:00Z", "{timezone: Asia/Tokyo}"),
    (
        "dateTime",
        "1.2.20 3:04 +0100",
        "2020-02-01T03:04:00+01:00",
        "{formats: '%d.%m.%y %H:%M %z'}",
    ),
    ("string", "2020-01-01 00:30+02", "2020-01-01T00:30:00+02:00", "{type: dateTime}"),
    ("time", "8:05", "08:05:00"),
    ("boolean", "2", "false", "{values: {'1': true, '2': false}}"),
    ("string", "?", None, "{values: {'?': null}}"),
    ("integer", "", "0", "{default: 0}"),
    ("integer", "NA", "0", "{default: 0}"),
    ("integer", "NA", None),
    ("integer", " ", None),
    ("string", "", None),
    ("string", "007", "7", "{type: integer}"),
    ("integer", "1.5", BAD, "{type: decimal}"),
    (None, "007", "007"),
    (None, "NO", "NO"),
]
# The range, a JSON value, and its lexical form.
JSON = [
    ("decimal", LONG, LONG),
    ("string", "1.50", "1.50"),
    *[("integer", str(n), str(n)) for n in (2**53 + 1, 2**64, -(10**30))],
    ("integer", "1.5", BAD),
    ("string", '"2020-01-01T00:00:00+02:00"', "2020-01-01T00:00:00+02:00"),
    (None, '"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"', "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"),
    ("string", r'"a \"1.5\" \\ -2 \u00e9"', 'a "1.5" \\ -2 é'),
    ("string", "[1]", BAD),
    ("string", '{"a": 1}', BAD),
    ("string", "null", None),
    ("boolean", "true", "true"),
]
# The range, a Parquet column of one value, and its lexical form.
PARQUET = [
    ("integer", pa.array([2**64 - 1], pa.uint64()), str(2**64 - 1)),
    ("integer", pa.array([7.0]), "7"),
    ("integer", pa.array([1.5]), BAD),
    ("integer", pa.array([Decimal("1.5")]), BAD),
    ("integer", pa.array([None], pa.int64()), None),
    ("integer", pa.array(["0x10"]), BAD),
    ("int", pa.array([2**40]), BAD),
    ("string", pa.array([None]), None),
    ("string", pa.array([""]), None),
    ("string", pa.array([7], pa.int8()), "7"),
    ("string", pa.array([[1]]), BAD),
    ("string", pa.array([[1]]), BAD, "{default: x}"),
    ("decimal", pa.array([Decimal(LONG)]), LONG),
    ("decimal", pa.array([1e-7]), "0.0000001"),
    ("double", pa.array([0.1], pa.float32()), "0.1"),
    ("boolean", pa.array([1]), "true"),
    ("date", pa.array([datetime(2020, 1, 1, 10)]), BAD),
    ("date", pa.array([date(2020, 1, 1)]), "2020-01-01"),
    ("dateTime", pa.array([datetime(2020, 1, 1, tzinfo=UTC)]), "2020-01-01T00:00:00Z"),
    ("dateTime", pa.array([1000], pa.timestamp("ns")), "1970-01-01T00:00:00.000001"),
    ("dateTime", pa.array([1000], pa.timestamp("ns", "UTC")), "1970-01-01T00:00:00.000001Z"),
    ("dateTime", pa.array([1], pa.timestamp("ns")), BAD),
    ("dateTime", pa.array([1], pa.timestamp("ns", "UTC")), BAD),
    ("dateTime", pa.array([datetime(2020, 1, 1)]), "2020-01-01T00:00:00Z", "{timezone: UTC}"),
    ("integer", pa.array([None], pa.int64()), "3", "{default: 3}"),
]
WIDE = [("decimal", pa.array([Decimal(LONG)], pa.decimal256(76, 38)), LONG)]


def _csv(cases):
    out = io.StringIO()
    csv.writer(out).writerows(
        zip(*((f"c{i}", case[1]) for i, case in enumerate(cases)), strict=True)
    )
    return out.getvalue().encode()


def _json(values):
    return "{" + ", ".join(f'"c{i}": {value}' for i, value in enumerate(values)) + "}"


FILES = {
    "text.csv": (TEXT, _csv(TEXT)),
    "text.jsonl": (TEXT, _json(json.dumps(case[1]) for case in TEXT)),
    "typed.json": (JSON, f"[{_json(case[1] for case in JSON)}]"),
    "typed.parquet": (PARQUET, parquet(**{f"c{i}": case[1] for i, case in enumerate(PARQUET)})),
    "wide.parquet": (WIDE, parquet(c0=WIDE[0][1])),
}


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    ontology, files = "", {}
    for name, (cases, content) in FILES.items():
        view, rules = "", ""
        for i, (datatype, _, _, *rule) in enumerate(cases):
            ontology += f":{name}{i} a owl:DatatypeProperty"
            ontology += f" ; rdfs:range xsd:{datatype} .\n" if datatype else " .\n"
            view += f"?r :{name}{i} ?c{i} . "
            rules += "".join(f"c{i}: {each}, " for each in rule)
        read = f"read: {{path: {name}, null_values: NA}}"
        files |= {name: content, f"{name}.yaml": f"{read}\ncolumns: {{{rules}}}\nview: '{view}'"}
    return bolster.open(make_project(tmp_path_factory.mktemp("values"), ontology, files))


@pytest.mark.parametrize(
    ("name", "position", "expected"),
    [
        pytest.param(name, i, case[2], id=f"{name}-{i}-{case[0]}")
        for name, (cases, _) in FILES.items()
        for i, case in enumerate(cases)
    ],
)
def test_value(opened, name, position, expected):
    if expected is BAD:
        assert f"{name}, row 1: column 'c{position}' has " in failure(opened, f"{name}{position}")
    else:
        assert texts(opened, f"{name}{position}") == ([] if expected is None else [expected])
