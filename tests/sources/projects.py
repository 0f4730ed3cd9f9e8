"""Small projects over one ontology, whose features are named after their ranges."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bolster
from bolster.errors import SourceError
from tests.support import make_project, rows

RANGES = "string integer decimal double float boolean date dateTime time int long".split()
ONTOLOGY = """
:Thing a owl:Class ; owl:hasKey (:id) ; bol:iriTemplate "http://example.org/thing/{id}" .
:id a owl:DatatypeProperty ; rdfs:domain :Thing ; rdfs:range xsd:string .
:any a owl:DatatypeProperty .
:link a owl:ObjectProperty .
""" + "".join(f":{name} a owl:DatatypeProperty ; rdfs:range xsd:{name} .\n" for name in RANGES)


def project(root, files):
    return bolster.open(make_project(root, ONTOLOGY, files))


def wrapper(path, view, extra="", read=""):
    return f"read: {{path: '{path}', {read}}}\nview: '{view}'\n{extra}\n"


def parquet(**columns):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out)
    return out.getvalue()


def texts(opened, feature, **options):
    """The lexical forms of the feature's values, in order."""
    result = opened.query(f"SELECT (STR(?v) AS ?t) {{ ?s :{feature} ?v }}", **options)
    return sorted(text for (text,) in rows(result))


def pairs(opened):
    """Each row's :string and :integer."""
    return sorted(rows(opened.query("SELECT ?a ?b { ?r :string ?a ; :integer ?b }")))


def failure(opened, feature):
    with pytest.raises(SourceError) as caught:
        texts(opened, feature)
    assert caught.value.remedy
    return str(caught.value)
