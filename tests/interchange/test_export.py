"""`export`: the graph, and the mappings as R2RML."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bolster
from bolster.errors import BolsterWarning, InvalidInput, Unrepresentable
from tests.compare import as_written, canonical
from tests.interchange.graphs import bag, empty_project, exported, same
from tests.servers import psql
from tests.support import PREFIXES, REPOSITORY, make_project, run, write

ONTOLOGY = """
    :Person owl:hasKey (:id) ; bol:iriTemplate "http://example.org/p{id}" ; rdfs:subClassOf :Agent .
    :id rdfs:range xsd:integer . :name rdfs:range xsd:string ; rdfs:subPropertyOf :label .
    :knows a owl:SymmetricProperty . :note a owl:DatatypeProperty . :page a owl:ObjectProperty .
"""
FILES = {
    "a.yaml": "read: {path: a.csv}\nview: '?p a :Person ; :id ?id ; :name ?name . [] :note ?name'",
    "a.csv": 'id,name\n1,"A ""x""\nB\\"\n1,"A ""x""\nB\\"\n2,Zoë\n',
    "b.yaml": """
        read: {path: b.csv}
        nodes: {s: {iri: s}, p: ":{p}", o: ":p{o}"}
        graph: :g
        view: ?s ?p ?o
    """,
    "b.csv": "s,p,o\nhttp://example.org/p1,knows,2\nhttp://example.org/p1,likes,2\n",
    "c.yaml": "read: {path: c.ttl}",
    "c.ttl": PREFIXES + ':p2 :knows :p1 ; :id 2 ; :name "Zoë" ; :other 1 . :p1 :likes :p2 .',
}
GRAPH = r"""
    :p1 a :Person, :Agent ; :id 1 ; :name "A \"x\"\nB\\" ; :label "A \"x\"\nB\\" ; :knows :p2 ;
        :likes :p2 .
    :p2 a :Person, :Agent ; :id 2 ; :name "Zoë" ; :label "Zoë" ; :knows :p1 ; :other 1 .
    [] :note "A \"x\"\nB\\" . [] :note "A \"x\"\nB\\" . [] :note "Zoë" .
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return bolster.open(make_project(tmp_path_factory.mktemp("export"), ONTOLOGY, FILES))


@pytest.mark.parametrize("format", ["nt", "ttl"])
def test_each_triple_once_with_what_follows(project, format):
    found, expected = bag(exported(project, format), format), bag(PREFIXES + GRAPH, "ttl")
    assert canonical(found, as_written) == canonical(expected, as_written)


def test_a_triple_is_in_each_graph_that_states_it(project):
    lines = exported(project, "nq").splitlines()
    assert len(lines) == len(set(lines))
    knows = "<http://example.org/p1> <http://example.org/knows> <http://example.org/p2> "
    graphs = sorted(line.removeprefix(knows) for line in lines if line.startswith(knows))
    assert graphs == ["<http://example.org/g> .", "<urn:bolster:wrapper:c> ."]
    assert not any("urn:bolster:ontology" in line for line in lines)


def test_a_failure_leaves_the_file_as_it_was(tmp_path):
    root = make_project(tmp_path, ONTOLOGY, {**FILES, "a.csv": "id,name\n1,A\nx,B\n"})
    write(root, {"out/all.ttl": "before"})
    failed = run("export", "-o", "out/all.ttl", cwd=root)
    assert (failed.returncode, "'x'" in failed.stderr) == (1, True)
    assert [path.read_text() for path in (root / "out").iterdir()] == ["before"]
    partial = run("export", "-o", "out/all.ttl", "--partial", cwd=root)
    assert "Left out" in partial.stderr
    assert "@prefix" in (root / "out/all.ttl").read_text()


def test_an_empty_project_and_an_unknown_format(tmp_path):
    project = empty_project(tmp_path)
    assert exported(project) == ""
    with pytest.raises(InvalidInput, match="nt, nq, ttl, r2rml"):
        exported(project, "xml")


def test_what_r2rml_cannot_say_is_named(project):
    with pytest.raises(Unrepresentable, match=r"wrapper a, the node \[\].*wrapper c, the triples"):
        exported(project, "r2rml")
    with pytest.warns(BolsterWarning, match="Left out: in wrapper [ac]"):
        assert ":name" in exported(project, "r2rml", partial=True)


VIEW = """
attributes: {label: '"Full {Name}"'}
nodes: {page: {iri: url}, team: {blank: "t{team}"}, g: "http://example.org/g{team}"}
literals: {label: {language: en}}
graph: ?g
view: '?p a :Person ; :id ?id ; :name ?label, "x" ; :page ?page, ?team ; :note ?size'
"""
STATED = """:gA { :p7 a :Person, :Agent ; :id 7 ; :name "Ann"@en, "x" ; :label "Ann"@en, "x" ;
    :page <http://a/b>, [] ; :note 1.5 }"""


@pytest.mark.parametrize("kind", ["file", "table", "query"])
def test_r2rml_round_trip(kind, tmp_path, request):
    options, read = {"data": tmp_path / "first/wrappers"}, "{path: People.csv}"
    if kind != "file":
        script = """CREATE TABLE "People" ("ID" int, "Full {Name}" text, url text, team text,
            size numeric); INSERT INTO "People" VALUES (7, 'Ann', 'http://a/b', 'A', 1.5)"""
        url = request.getfixturevalue("database")("trip", lambda url: psql(url, script))
        what = "table: people" if kind == "table" else """query: 'SELECT * FROM "People"'"""
        options, read = {"database": url}, f"{{database: '{url}', {what}}}"
    data = "id,Full {Name},url,team,size\n7,Ann,http://a/b,A,1.5\n"
    files = {"w.yaml": f"read: {read}{VIEW}", "People.csv": data}
    first = bolster.open(make_project(tmp_path / "first", ONTOLOGY, files))
    (tmp_path / "map.ttl").write_text(exported(first, "r2rml"))
    second = bolster.open(make_project(tmp_path / "second", ONTOLOGY, {}))
    second.import_mapping(tmp_path / "map.ttl", **options)
    for project in (first, second):
        same(bag(exported(project, "nq")), bag(PREFIXES + STATED, "trig"))


def test_the_manuals_example(tmp_path):
    page = (REPOSITORY / "docs/interchange.md").read_text()
    write(tmp_path, dict(re.findall(r"(?ms)^`([\w/.]+)`:\n\n```\w+\n(.*?)^```", page)))
    shown = "".join(re.findall(r"(?ms)^```console\n(.*?)^```", page))
    steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", shown)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert len(steps) > 3
    for line, output in steps:
        assert subprocess.check_output(line, shell=True, cwd=tmp_path, env=env, text=True) == output


def test_a_suffix_of_another_format_is_refused(tmp_path):
    empty_project(tmp_path)
    done = run("export", "--project", tmp_path, "--output", tmp_path / "graph.nq.gz")
    assert "does not export .gz" in done.stderr
    assert not (tmp_path / "graph.nq.gz").exists()
