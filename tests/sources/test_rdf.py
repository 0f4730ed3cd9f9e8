import pytest

from tests.sources.projects import failure, project, texts, wrapper
from tests.support import rows

E, XSD = "http://example.org/", "http://www.w3.org/2001/XMLSchema#"
TRIPLE = f'<{E}a> <{E}any> "01.50"^^<{XSD}decimal>'
DOCUMENTS = {
    "ttl": f"@prefix : <{E}> . :a :any 01.50 .",
    "nt": f"{TRIPLE} .",
    "nq": f"{TRIPLE} <{E}g> .",
    "trig": f"<{E}g> {{ {TRIPLE} }}",
    "rdf": f"""<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{E}">
        <rdf:Description rdf:about="{E}a"><any rdf:datatype="{XSD}decimal">01.50</any>
        </rdf:Description></rdf:RDF>""",
}


def turtle(root, **documents):
    files = {f"{name}.ttl": f"@prefix : <{E}> .\n{text}" for name, text in documents.items()}
    return project(root, {**files, "w.yaml": "read: {path: '*.ttl'}"})


@pytest.mark.parametrize("suffix", DOCUMENTS)
def test_each_syntax_keeps_lexical_forms_and_graphs(tmp_path, suffix):
    files = {f"d.{suffix}": "\ufeff" + DOCUMENTS[suffix], "w.yaml": f"read: {{path: d.{suffix}}}"}
    query = "SELECT ?g ?s (STR(?v) AS ?t) { GRAPH ?g { ?s :any ?v } FILTER(?v = 1.5) }"
    graph = E + "g" if suffix in ("nq", "trig") else "urn:bolster:wrapper:w"
    assert rows(project(tmp_path, files).query(query)) == [(graph, E + "a", "01.50")]


def test_odd_text(tmp_path):
    opened = turtle(tmp_path, d=r':a :any "", "\u0001\u0000\t\r\n\\ \" <x> .", "é😀\u2028"@nl .')
    assert texts(opened, "any") == ["", '\1\0\t\r\n\\ " <x> .', "é😀\u2028"]


def test_blank_nodes_belong_to_their_file_and_a_triple_counts_once(tmp_path):
    text = "_:b :any 1 ; :string 'x' . :a :any 2, 2 ."
    opened = turtle(tmp_path, d=text, e=text)
    assert texts(opened, "any") == ["1", "1", "2"]
    assert len(opened.query("SELECT * { ?s :any 1 ; :string 'x' }")) == 2


def test_joining_with_mapped_data(tmp_path):
    files = {
        "d.nt": f'<{E}thing/a%20b> <{E}string> "x" .\n<{E}thing/a%20b> <{E}id> "a b" .',
        "rdf.yaml": "read: {path: d.nt}",
        "d.csv": "id,n\na b,1\nc,2\n",
        "csv.yaml": wrapper("d.csv", "?t :id ?id ; :integer ?n"),
    }
    query = "SELECT ?id ?s ?n { ?t a :Thing ; :id ?id ; :string ?s ; :integer ?n }"
    assert rows(project(tmp_path, files).query(query)) == [("a b", "x", 1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [(":a :any 1 .\n:b :any .", "d.ttl: line 3"), (":a :any <<( :a :any 1 )>> .", "RDF 1.2")],
)
def test_a_wrong_file_is_named(tmp_path, text, cause):
    assert cause in failure(turtle(tmp_path, d=text), "any")


def test_rdf_xml_that_is_cut_off_is_refused(tmp_path):
    files = {"d.rdf": DOCUMENTS["rdf"].partition("</any>")[0], "w.yaml": "read: {path: d.rdf}"}
    assert "d.rdf" in failure(project(tmp_path, files), "any")
